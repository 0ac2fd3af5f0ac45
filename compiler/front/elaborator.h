/* The elaborator's state. Each part is changed by the file that is named beside it.
 *
 * Throughout this folder, a function that returns false has reported an error, or has met a name
 * whose own error was reported earlier. The functions of values.h, arrays.h, variables.h and
 * aliases.h take no elaborator and know no syntax tree, so another front end can use them. */
#ifndef GKC_ELABORATOR_H
#define GKC_ELABORATOR_H

#include "compiler/base/text.h"
#include "compiler/front/elaborate.h"
#include "compiler/front/values.h"

#ifdef GK_FUZZING /* a large graph would only slow the fuzzer down */
enum { MAX_OPS = 200, MAX_STEPS = 20000, MAX_LITERAL_BYTES = 1 << 20 };
#else
enum { MAX_OPS = 5000000, MAX_STEPS = 100000000, MAX_LITERAL_BYTES = 1 << 30 };
#endif
enum { MAX_BLOCKS = 100000 };

/* What counts towards those limits. Any file may add to it; statements.c checks it. */
struct progress {
    uint64_t steps;         /* statements so far, which also serves as the clock */
    uint64_t work;          /* statements, loop passes and terms of expressions */
    uint64_t literal_bytes; /* of constants that no file holds */
    bool stopped;           /* going on would only cause misleading errors */
};

/* What the open array expressions have read. Their ops are made last, so a call within one of them
 * must not write it. */
struct pending_reads {
    VECTOR(struct pending_read) reads;
    size_t before_call; /* how many there were when the innermost call began */
    unsigned depth;     /* how many expressions are open */
};

/* What calls without a declaration have found so far. Each set indexes the list after it. */
struct implicit_cache {
    struct string_set names;
    VECTOR(struct overloads *) overloads;
    struct string_set keys;
    VECTOR(const struct signature *) signatures;
};

/* The files that have been imported privately. */
struct prelude {
    string_list loaded;           /* as they were asked for */
    string_list elaborated_files; /* their paths, and those of their own imports */
    bool is_loading;
    bool has_sought_blas, has_blas; /* matrix_products.c */
};

struct elaborator {
    struct syntax *syntax;
    const struct elaborate_options *options;
    struct ir_builder *ir;
    struct module *module; /* these three are the builder's */
    struct diagnostics *diagnostics;
    struct pool *pool;

    struct scopes *scopes;                         /* scope.c */
    struct aliases *aliases;                       /* aliases.c */
    struct swap_scope *swap_scope;                 /* swaps.c; the innermost one */
    struct progress progress;                      /* statements.c */
    string_list open_files, elaborated_files;      /* imports.c */
    struct prelude prelude;                        /* prelude.c, imports.c */
    VECTOR(struct define) defines;                 /* defines.c */
    struct pending_reads pending;                  /* array_expressions.c */
    VECTOR(struct open_end) open_ends;             /* open_ends.c */
    VECTOR(struct implementation) implementations; /* implementations.c */
    struct string_set constant_keys;               /* origins.c */
    index_list constants;                          /* origins.c; the buffer for each of those */
    uint64_t widened_bytes;         /* widened_constants.c, which adds to those two */
    uint64_t def_searches;          /* defs.c */
    struct implicit_cache implicit; /* overloads.c, implicit_signatures.c */

    /* Where elaboration is. Each may be NULL. */
    struct call *call;                 /* whose kernel's own expressions are being evaluated */
    const struct expansion *expansion; /* the innermost call of a def */
    const struct mask *mask;     /* through which the value that is being evaluated is written */
    struct breakable *breakable; /* the innermost loop, unless a def has been called in it */
    const struct location *first_statement; /* of the entry that the top level forms */
};

/* For syntax that the compiler makes. */
static inline struct word word_at(struct elaborator *e, const char *text, struct location location)
{
    return (struct word){intern_name(e->syntax, text, strlen(text)), location};
}

#endif
