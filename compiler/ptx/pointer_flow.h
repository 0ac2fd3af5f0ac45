/* The state of the analysis behind effects.h, which its files share. */
#ifndef GKC_PTX_POINTER_FLOW_H
#define GKC_PTX_POINTER_FLOW_H

#include "compiler/base/hash.h"
#include "compiler/base/text.h"
#include "compiler/ptx/body.h"
#include "compiler/ptx/effects.h"
#include "compiler/ptx/provenance.h"

/* All that a register, or a part of private memory, may hold. Zero it to start. */
struct cell {
    struct provenance *value; /* with room for `capacity` terms only */
    uint32_t capacity;
    bool is_saturated; /* it had too many, so whatever is put in it escapes */
};

struct origin {
    enum origin_kind {
        FROM_ELSEWHERE,
        FROM_PARAMETER, /* eight bytes of one */
        FROM_GLOBAL,    /* a variable's address */
        FROM_MEMORY,    /* whatever is loaded through one of those two, at any depth */
        /* The address of a variable whose contents are followed: one that is local or shared, or
         * a parameter. */
        FROM_PRIVATE
    } kind;
    uint32_t loaded; /* the origin of what is loaded through it, unless it is private */
    struct memory_use use;
    uint32_t narrowest, widest_aligned; /* of its accesses */
    bool is_examined;                   /* its bits are, as in a test of its alignment */
    bool is_copied;                     /* in pieces, to memory that is not private */
    bool is_small;                      /* a variable with no room for a pointer */
    struct parameter_piece piece;
    uint8_t *first_ways; /* of a parameter: by block of the kernel, its first access there */
    const char *symbol;
    struct gk_ptx_span initialiser;
    enum ptx_space space;
    struct cell anywhere, everything; /* what is stored at unknown offsets, and at any */
};

/* The first origins. Each space also has one that stands for any of its variables. */
enum { ELSEWHERE, DYNAMIC_SHARED, ANY_IN_SPACE };
/* The other bits of a value's inputs stand for parameters. */
enum { DEPENDS_ON_THREAD = 1 };

/* A function as it is called from one place or, past a budget, from all the rest. */
struct frame {
    const struct ptx_body *body;
    struct frame *caller;
    unsigned depth;
    struct cell *registers; /* by symbol */
    uint32_t *origins;      /* by symbol, for variables */
    struct frame **callees; /* by instruction */
    bool is_doubtful;       /* a call through a pointer may reach it, or may not */
};

struct pointer_flow {
    struct pool *pool;
    const struct ptx_module *module;
    VECTOR(struct origin *) origins;
    struct string_set global_names;
    index_list global_origins; /* by name */
    struct slot *slots;
    struct known_function *functions;
    VECTOR(struct frame *) roots; /* the kernel's, and those that several callers share */
    VECTOR(struct known_function *) address_taken;
    bool knows_address_taken;
    uint64_t instructions, steps;
    uint32_t block; /* of the kernel, that is being followed; 0 in a frame that callers share */
    bool has_changed, has_failed, is_in_doubtful_frame;
    bool is_settled; /* what has no value yet will get none, and is taken for a number */
    uint32_t tested_inputs;
    bool has_uniform_test;
    struct effects found; /* its flags */
};

/* Real kernels take under 20 sweeps. */
static inline bool is_over_budget(struct pointer_flow *flow)
{
    return flow->has_failed |= flow->steps > 2000000 + 50 * flow->instructions;
}

static inline size_t count_kernel_blocks(const struct pointer_flow *flow)
{
    return flow->roots.items[0]->body->blocks.count;
}

/* pointer_memory.c */
uint32_t add_origin(struct pointer_flow *flow, struct origin origin);
/* Adds the origin, and another for what is loaded through it. */
uint32_t add_public_origin(struct pointer_flow *flow, struct origin origin);
uint32_t origin_of_global(struct pointer_flow *flow, struct gk_ptx_span name);
void set_to_address(struct pointer_flow *flow, struct provenance *v, uint32_t origin);
void set_to_unknown(struct provenance *v);
void read_cell(const struct cell *cell, struct provenance *v);
void write_cell(struct pointer_flow *flow, struct cell *cell, const struct provenance *v);
/* Lets the terms escape if there are too many. */
void limit_terms(struct pointer_flow *flow, struct provenance *v);
void escape(struct pointer_flow *flow, const struct provenance *v);
/* Leaves the targets of an address in that space. */
void resolve_address(struct pointer_flow *flow, struct provenance *address, enum ptx_space space);
/* These take a resolved address. A width is in bytes, and is 0 for an extent that is not known. */
void note_access(struct pointer_flow *flow, const struct provenance *address, unsigned way,
                 unsigned width);
void load_from(struct pointer_flow *flow, const struct provenance *address, unsigned offset,
               unsigned width, struct provenance *v);
void store_to(struct pointer_flow *flow, const struct provenance *address, unsigned offset,
              unsigned width, const struct provenance *v);
void copy_private(struct pointer_flow *flow, uint32_t to, uint32_t from, uint64_t bytes);
void free_slots(struct pointer_flow *flow);

/* pointer_instructions.c */
void read_operand(struct pointer_flow *flow, const struct frame *f, const struct ptx_operand *o,
                  struct provenance *v);
void write_operand(struct pointer_flow *flow, struct frame *f, const struct ptx_operand *o,
                   const struct provenance *v);
void follow_frame(struct pointer_flow *flow, struct frame *f);

/* pointer_calls.c */
/* A frame that all callers share; NULL if the function cannot be decoded. */
struct frame *shared_frame(struct pointer_flow *flow, const struct ptx_function *function);
void follow_call(struct pointer_flow *flow, struct frame *f, const struct ptx_instruction *i);
void free_functions(struct pointer_flow *flow);

#endif
