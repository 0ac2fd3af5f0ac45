/* A fixed set of boxes in a bounding-volume tree. It records which ops read and wrote each box
 * (unordered.c), and which boxes are defined, that is, written (covered.c and deferred.c). */
#ifndef GK_BOXES_H
#define GK_BOXES_H

#include <stdbool.h>

#include "runtime/plan/format.h"

/* [lo, hi) on each axis, as lo0, hi0, lo1, hi1, ... */
struct gk_box {
    uint64_t edges[2 * GKRT_MAX_RANK];
};

enum gk_use_kind { GK_READS, GK_WRITES };

struct gk_user {
    uint32_t op, stream;
};

struct gk_storage {
    void *at;
    size_t bytes;
};

/* Zero it once; it keeps its memory from one set of boxes to the next. */
struct gk_boxes {
    size_t edge_count, streams, slot_count;
    uint32_t count, node_count, defined_count, recorded;
    struct gk_storage edges, slots, members, leaves, nodes, bounds, inner_edges;
    struct gk_storage clocks, proofs;
    struct gk_storage filled, candidates, defined;
    int64_t steps_left, spare_steps; /* this search's budget, and earlier ones' surplus */
    uint32_t deferred, asked_count;
    size_t fragment_words;
    struct gk_storage fragments, slabs, asked;
    bool lacks_memory;
};

/* These four return false, or GKP_NONE, when memory runs out. Equal boxes get equal numbers. */
bool gk_boxes_begin(struct gk_boxes *boxes, uint32_t rank, uint32_t streams);
uint32_t gk_boxes_add(struct gk_boxes *boxes, const struct gk_box *box);
bool gk_boxes_build(struct gk_boxes *boxes);
bool gk_reserve(struct gk_storage *room, size_t bytes);
void gk_boxes_free(struct gk_boxes *boxes);

void gk_boxes_record(struct gk_boxes *boxes, uint32_t box, enum gk_use_kind kind,
                     struct gk_user user);
/* An op that used a box overlapping `box` and that `clock` does not cover, or GKP_NONE. `*where`
 * gets that box. A clock covers the ops of stream s below clock[s]. `user` is the op whose clock
 * it is, or has the op GKP_NONE. */
uint32_t gk_boxes_find_unordered(struct gk_boxes *boxes, uint32_t box, enum gk_use_kind kind,
                                 struct gk_user user, const uint32_t *clock, uint32_t *where);

void gk_boxes_define(struct gk_boxes *boxes, uint32_t box);
/* Goes back to when `defined_count` had this value. */
void gk_boxes_undefine(struct gk_boxes *boxes, uint32_t count);
/* Whether the defined boxes together cover this one. If so, it is defined too. */
bool gk_boxes_are_defined(struct gk_boxes *boxes, uint32_t box);
/* The same, within an amortised budget. If `steps_left` is then negative, false means "unknown". */
bool gk_boxes_are_plainly_defined(struct gk_boxes *boxes, uint32_t box);
/* Queues the same question. gk_boxes_answer then defines all the queued boxes that are covered. */
void gk_boxes_ask(struct gk_boxes *boxes, uint32_t box);
void gk_boxes_answer(struct gk_boxes *boxes);
bool gk_boxes_has_defined(const struct gk_boxes *boxes, uint32_t box);
/* Notes that the boxes defined now must cover this one, to be proved later. */
void gk_boxes_defer(struct gk_boxes *boxes, uint32_t box, uint32_t tag);
/* Proves the deferred reads, or gives the tag of the first that fails. The tree cannot be queried
 * afterwards. Returns false when memory runs out. */
bool gk_boxes_prove_deferred(struct gk_boxes *boxes, bool *holds, uint32_t *tag);

#endif
