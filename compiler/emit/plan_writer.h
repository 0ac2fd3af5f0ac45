/* Lays a scheduled graph and its code out as the bytes of a plan. */
#ifndef GKC_PLAN_WRITER_H
#define GKC_PLAN_WRITER_H

#include "compiler/passes/placement.h"
#include "compiler/schedule/machine.h"
#include "compiler/schedule/memory_plan.h"
#include "compiler/toolchain/code.h"

#define WRITER_SECTION(kind, name, type, size) VECTOR(type) name;

struct writer {
    const struct module *module;
    GKP_SECTIONS(WRITER_SECTION)
    struct pool pool;
    struct known_string *known_strings;
    struct known_context *known_contexts;
    uint32_t *buffer_numbers; /* by the graph's buffer: its record in the current target, or NONE */
};

/* A block as it was scheduled for one target. */
struct scheduled_block {
    struct schedule schedule;
    struct memory_plan memory;
    const uint8_t *groups;  /* by op, or NULL */
    uint64_t lead;          /* before the first op starts */
    uint64_t *cost, *alone; /* by op: in this schedule, and with nothing beside it */
    uint8_t *releases;      /* by op: an enum gkp_release */
    uint8_t *priorities;    /* by op: of a function's kernels */
    uint32_t *temp_buffers; /* by the schedule's temporary: the graph's buffer */
    uint32_t temp_count;
    bool for_gpu;
};

struct scheduled_target {
    const struct machine *machine;
    const char *objective;
    uint32_t in_flight;
    uint32_t alignment;                   /* the least of any buffer */
    const struct scheduled_block *blocks; /* like the graph's */
    const struct variant_graph *variant;
};

/* Writes what all targets share. `code` may have nothing built. */
void begin_plan(struct writer *w, const struct module *module, const struct code *code);
void add_target(struct writer *w, const struct scheduled_target *target);
/* Returns the file's bytes, from malloc, and frees the writer. */
void *finish_plan(struct writer *w, size_t *size);

/* contexts.c. The first is for the op that was added last. */
void add_op_context(struct writer *w, const struct op *op);
void forget_contexts(struct writer *w);

/* memory.c. It adds the entries too. */
void add_memory(struct writer *w, const struct scheduled_target *t, struct gkp_target *record);
uint32_t add_string(struct writer *w, const char *text);

#endif
