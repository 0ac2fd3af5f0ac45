/* Gives the ops and buffers of a CUDA target their places, and adds the copies between them.
 *
 *     locate > refresh > mirror
 *
 * Other targets have one place. In the compiler a place is called a *location*. */
#ifndef GKC_PLACEMENT_H
#define GKC_PLACEMENT_H

#include "compiler/ir/dependencies.h"

struct variant_graph {
    block_list blocks;
    struct dependencies *dependencies; /* by block */
    replica_list replicas;
    bool is_placed;
};

void variant_graph_free(struct variant_graph *variant);

/* False if everything is on device 0. */
bool needs_placing(const struct module *module);
/* It changes the graph's present blocks and their accesses. */
void place_module(struct module *module, replica_list *replicas);

/* The rest is for this folder and for limit/, and works on the graph's present blocks. */

/* locate.c. Sets the location of every op, access and tensor. */
void assign_places(struct module *module);
/* refresh.c. Adds copies, so that each read finds the latest value where it runs. */
void add_coherence_copies(struct module *module);
/* mirror.c. Gives each buffer one of its own for each part that a location uses. */
void make_replicas(struct module *module, replica_list *replicas);
/* A body needs a frame wherever it has a temporary, and the host if it leaves the first device. */
void frame_bodies(struct module *module);

/* Whole rows of a buffer, along its first axis that is longer than 1. */
struct stretch {
    uint32_t axis;
    int64_t first, end;
};
struct stretch stretch_of_uses(const struct module *module, const struct op *op, uint32_t buffer);
/* Returns a temporary that has room for them. */
uint32_t add_stretch(struct module *module, uint32_t buffer, struct stretch rows, uint8_t place,
                     uint32_t block);
/* To such a temporary. */
void redirect_access(struct module *module, struct access *access, uint32_t buffer,
                     struct stretch rows);

/* copies.c */
/* Where a tensor lives, with both kinds of host memory as one. */
uint8_t home_of(const struct module *module, uint32_t buffer);
/* A constant that is loaded wherever it is read. */
bool is_duplicated(const struct buffer *buffer);
/* Whether a copy engine can do it. */
bool is_transferable(const struct module *module, const struct access *to,
                     const struct access *from);
/* A copy that the source does not spell out, made on behalf of `cause`. */
struct op new_copy(struct module *module, const struct op *cause, struct access to,
                   struct access from);
/* Puts a copy on the stream that the locations of its two sides call for. */
void route_copy(const struct module *module, struct op *op);

static inline struct access *edit_access(const struct module *module, const struct op *op,
                                         uint32_t i)
{
    return &module->accesses.items[op->accesses.first + i];
}

static inline bool holds_data(const struct module *module, const struct access *access)
{
    return access->buffer != NONE && module->buffers.items[access->buffer].size > 0;
}

#endif
