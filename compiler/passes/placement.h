/* Placement gives each op and buffer of a CUDA target a place, which is the host or a device. A
 * tensor's home is the place where it is between runs. Any other place that uses it gets a replica,
 * which coherence copies keep up to date. Other targets have only one place. */
#ifndef GKC_PLACEMENT_H
#define GKC_PLACEMENT_H

#include "compiler/ir/edit.h"

/* False if everything is on device 0. */
bool needs_placing(const struct module *module);
/* Runs the three steps below, and leaves the module at PLACED_LEVEL. */
void place_module(struct module *module);
/* Brings frames and dependencies up to date, after a pass has added ops or moved buffers. */
void analyse_after_rewriting(struct module *module);

/* assign_places.c. Sets the place of every op, access and tensor. */
void assign_places(struct module *module);
/* coherence.c. Adds copies, so that each read finds the latest value in the place where it runs. */
void add_coherence_copies(struct module *module);
/* replicas.c. Gives a buffer a replica for each part of it that another place uses. */
void make_replicas(struct module *module);
/* Gives each body a frame in every place where it has a temporary. It also sets `by_host` for a
 * body that does anything but compute on device 0. */
void add_body_frames(struct module *module);

/* Whole rows of a buffer, along its first axis that is longer than 1. */
struct row_range {
    uint32_t axis;
    int64_t first, end;
};
/* The rows that hold all of the op's accesses to the buffer. */
struct row_range rows_used_by(const struct module *module, const struct op *op, uint32_t buffer);
/* Returns a new temporary that is shaped like those rows of the buffer. */
uint32_t add_buffer_for_rows(struct module *module, uint32_t buffer, struct row_range rows,
                             uint8_t place, uint32_t block);
/* Makes the access use such a temporary in place of its buffer. */
void redirect_access(struct module *module, struct access *access, uint32_t buffer,
                     struct row_range rows);

/* copies.c */
/* A buffer's place, where pinned and pageable memory both count as GKP_ON_HOST. */
uint8_t home_of(const struct module *module, uint32_t buffer);
/* Whether it is a constant that is loaded into each place that reads it, and so is never copied. */
bool is_clonable_constant(const struct buffer *buffer);
/* Whether a GPU's copy engine can make this copy. */
bool is_transferable(const struct module *module, const struct access *to,
                     const struct access *from);
/* An implied copy between the places of the two accesses. */
struct op new_copy(struct module *module, const struct location *location, struct access to,
                   struct access from);
/* Makes a copy between two places an upload, a download or a peer copy, on the stream for that. */
void route_copy(const struct module *module, struct op *op);

/* A copy between the places of two buffers, which is added to meet a memory limit. */
struct op new_transfer(struct module *module, const struct location *location, struct access to,
                       struct access from);

/* Refuses a copy between a GPU and a variable of host code, whose memory cannot be pinned. */
bool check_global_places(const struct module *module, struct diagnostics *d);

#endif
