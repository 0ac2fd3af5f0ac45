/* Gives the ops and buffers of a CUDA target their places, and adds the copies between them. A
 * place is the host or a device; other targets have only one. */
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
/* Gives a body a frame in each place where it has a temporary, and has the host drive it if it
 * leaves the first device. */
void add_body_frames(struct module *module);

/* Whole rows of a buffer, along its first axis that is longer than 1. */
struct row_range {
    uint32_t axis;
    int64_t first, end;
};
struct row_range rows_used_by(const struct module *module, const struct op *op, uint32_t buffer);
/* Returns a new temporary that has room for those rows. */
uint32_t add_buffer_for_rows(struct module *module, uint32_t buffer, struct row_range rows,
                             uint8_t place, uint32_t block);
/* Makes the access use such a temporary. */
void redirect_access(struct module *module, struct access *access, uint32_t buffer,
                     struct row_range rows);

/* copies.c */
/* Where a tensor lives, with both kinds of host memory as one. */
uint8_t home_of(const struct module *module, uint32_t buffer);
/* Whether it is a constant that is loaded into every place that reads it. */
bool is_clonable_constant(const struct buffer *buffer);
/* Whether a GPU's copy engine can make this copy. */
bool is_transferable(const struct module *module, const struct access *to,
                     const struct access *from);
/* A copy that the source does not spell out, made on behalf of `cause`. */
struct op new_copy(struct module *module, const struct location *location, struct access to,
                   struct access from);
/* Puts a copy on the stream that the places of its two sides call for. */
void route_copy(const struct module *module, struct op *op);

/* A copy between the places of two buffers, which is added to meet a memory limit. */
struct op new_transfer(struct module *module, const struct location *location, struct access to,
                       struct access from);

#endif
