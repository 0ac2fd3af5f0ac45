/* What the files that turn an expression's op into kernel calls share. */
#ifndef GKC_LOWER_H
#define GKC_LOWER_H

#include "compiler/ir/edit.h"
#include "compiler/loop/emitter.h"

/* Words that an entry zeroes as it begins: the counters of its reductions. */
struct counter_buffer {
    uint32_t entry;
    struct op like; /* gives it its location */
    uint32_t buffer;
    int64_t count;
};

struct lowerer {
    struct module *module;
    const struct machine *machine;
    uint32_t streams;
    struct generated *generated;
    uint32_t block;
    struct block made;
    VECTOR(struct counter_buffer) counter_buffers;
    uint32_t *counter_numbers; /* by entry and place: one more than its index among those */
    /* By buffer, of those that there were at the start: */
    uint32_t *first_use, *last_use; /* in its own block, counted from 1 */
    uint32_t *alias;                /* the buffer whose memory it has taken over, or itself */
    size_t buffer_count;
};

/* lower.c */
/* An op with no operands yet, which has the name, source location and place of `like`. */
struct op start_op(struct module *module, const struct op *like, enum op_kind kind);
/* Elements of a buffer with one axis. */
struct access access_to_range(struct module *module, uint32_t buffer, int64_t first, int64_t count,
                              const struct op *op);
uint32_t new_flat_buffer(struct lowerer *l, const char *name, const struct op *op, gkrt_type type,
                         int64_t count);

/* lower_counters.c */
struct access take_counters(struct lowerer *l, const struct op *op, int64_t count);
/* Adds the fills, once all blocks have been lowered. */
void add_counter_fills(struct lowerer *l);

/* lower_slices.c */
/* Into how many slices a host op is split. */
int64_t count_slices(const struct lowerer *l, const struct op *op);
struct unit_range {
    int64_t first, end;
};
struct unit_range range_of_slice(const struct loop_nest *f, int64_t slice, int64_t slices);
/* The part of an operand that a slice may touch. */
struct access narrow_operand(struct module *module, const struct op *op, uint32_t operand,
                             struct unit_range range);

#endif
