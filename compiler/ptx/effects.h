/* What a kernel does to memory, found by following its pointers through its PTX and that of the
 * functions that it calls. */
#ifndef GKC_PTX_EFFECTS_H
#define GKC_PTX_EFFECTS_H

#include "compiler/ptx/module.h"

/* The first three mean that an instruction does so at an address that comes from the pointer. */
enum {
    IS_LOADED = 1,
    IS_STORED = 2,
    IS_UPDATED_ATOMICALLY = 4,
    ESCAPES = 8 /* it goes where it cannot be followed, so anything may be done with it */
};

struct memory_use {
    unsigned ways;
    /* Those of the first three for which the address can come from nothing else. Only these are
     * grounds for an error. */
    unsigned certain_ways;
    bool reads_first; /* of a parameter: some load or update has no store on any way to it */
};

/* Eight bytes of a parameter that are used as an address, or that escape and so may be one. */
struct pointer_effect {
    uint32_t parameter, offset;
    struct memory_use use;
    struct memory_use indirect; /* through pointers that are loaded from what it points to */
    uint32_t alignment; /* that it must have, if one of its accesses is to be aligned; else 1 */
};

/* A module's variable in the global or the constant space. */
struct global_effect {
    const char *symbol;
    struct memory_use use;
    /* What its initialiser points to is listed too, but not what another kernel stores in it. */
    struct memory_use indirect;
};

struct effects {
    VECTOR(struct pointer_effect) pointers; /* by parameter and offset; the rest are not used */
    VECTOR(struct global_effect) globals;   /* by symbol */
    bool calls_unknown_code; /* which may touch any global; printf and assert are known */
    unsigned ways_elsewhere; /* at addresses from neither, such as those that malloc gives */
    bool prints, asserts, has_barriers, has_float_atomics;
};

static inline bool may_write(struct memory_use use)
{
    return use.ways & (IS_STORED | IS_UPDATED_ATOMICALLY | ESCAPES);
}

static inline bool may_read(struct memory_use use)
{
    return use.ways & (IS_LOADED | IS_UPDATED_ATOMICALLY | ESCAPES);
}

struct parameter_piece {
    uint32_t parameter, offset;
};

/* What is known from outside the kernel's module. */
struct effect_hints {
    /* The eight bytes that are pointers by the signature. What is added to one is an offset. */
    VECTOR(struct parameter_piece) pointers;
};

/* The result is in the pool, and does not point into the module. */
const struct effects *find_effects(struct pool *pool, const struct ptx_module *m,
                                   const struct ptx_function *kernel);
const struct effects *find_effects_with_hints(struct pool *pool, const struct ptx_module *m,
                                              const struct ptx_function *kernel,
                                              const struct effect_hints *hints);

#endif
