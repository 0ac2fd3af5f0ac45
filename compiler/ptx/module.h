/* A parsed module of PTX, on which all analyses and rewrites work. It is a flat list of statements,
 * with tables of the functions and variables that they declare. Each statement keeps its text and
 * the blanks before it, so printing the list gives back exactly what was parsed. body.h decodes a
 * function's statements further. */
#ifndef GKC_PTX_MODULE_H
#define GKC_PTX_MODULE_H

#include "compiler/base/alloc.h"
#include "runtime/plan/ptx.h"

typedef VECTOR(struct gk_ptx_statement) ptx_statement_list;

/* `.f16x2` has the kind 'f', 32 bits and 2 lanes. The other kinds are 'b', 'u', 's' and 'p', for a
 * predicate. All are 0 where there is no type. */
struct ptx_type {
    char kind;
    uint8_t bits, lanes;
};

/* A variable or a parameter, as in `.shared .align 4 .b8 tile[400]`. */
struct ptx_variable {
    struct gk_ptx_span name, space, type;
    uint64_t bytes; /* 0 for an array with no extent, such as dynamic shared memory */
    uint32_t alignment;
    bool is_array, is_pointer, has_value;
    bool is_extern;           /* another module defines it, or it is dynamic shared memory */
    struct gk_ptx_span value; /* its initialiser, with any braces */
    const struct gk_ptx_statement *declaration;
};

typedef VECTOR(struct ptx_variable) ptx_variable_list;

/* What a CUDA kernel's source says about its launches; zeros where it says nothing. */
struct launch_bounds {
    uint32_t most_threads, block[3];
    uint32_t most_cluster_blocks, cluster[3];
    bool needs_cluster;
};

/* A kernel or a device function that has a body. */
struct ptx_function {
    struct gk_ptx_span name;
    bool is_kernel;
    const struct gk_ptx_statement *head;
    ptx_variable_list results, parameters;
    const char *parameters_end; /* the closing parenthesis; NULL if there is no list */
    struct launch_bounds bounds;
    ptx_statement_list body; /* with its braces; a slice of the module's statements */
};

/* Its lists are in the pool, as are all lists of statements. */
struct ptx_module {
    const char *text;
    uint32_t target; /* 90 for sm_90a, or 0 */
    char suffix;
    ptx_statement_list statements;
    VECTOR(struct ptx_function) functions; /* sorted by name */
    ptx_variable_list variables;           /* those outside functions, sorted by name */
};

/* NULL unless it begins as PTX does, and its braces match. The text must outlive the module. */
const struct ptx_module *parse_ptx(struct pool *pool, const char *text);
/* Appends the statements of a fragment, and an empty one if blanks follow the last. */
void parse_ptx_statements(struct pool *pool, const char *text, ptx_statement_list *statements);
struct ptx_variable parse_ptx_variable(const struct gk_ptx_statement *declaration);
struct ptx_type parse_ptx_type(struct gk_ptx_span token);
const char *print_ptx(struct pool *pool, const ptx_statement_list *statements);

/* 708 for `.version 7.8`. */
uint32_t ptx_version(const struct ptx_module *m);
const struct ptx_function *find_ptx_function(const struct ptx_module *m, struct gk_ptx_span name);
const struct ptx_variable *find_ptx_variable(const struct ptx_module *m, struct gk_ptx_span name);

/* An instruction's operand, with any brackets; empty if it has no more. */
struct gk_ptx_span ptx_operand(const struct gk_ptx_statement *instruction, unsigned index);
/* The function, or the register with its address, that a `call` names. */
struct gk_ptx_span ptx_callee(const struct gk_ptx_statement *call);
/* Where a piece of text has a token equal to `token`; empty if it has none. */
struct gk_ptx_span ptx_find(struct gk_ptx_span text, struct gk_ptx_span token);
/* Changes a part of a statement's text. */
void ptx_replace(struct pool *pool, struct gk_ptx_statement *s, struct gk_ptx_span part,
                 const char *text);

#define EACH_PTX_TOKEN(token, span)                                                                \
    for (struct gk_ptx_span token = gk_ptx_token((span).at); token.at < (span).at + (span).length; \
         token = gk_ptx_next(token))

static inline struct gk_ptx_span ptx_span(const char *text)
{
    return (struct gk_ptx_span){text, strlen(text)};
}

static inline bool ptx_equal(struct gk_ptx_span a, struct gk_ptx_span b)
{
    return a.length == b.length && memcmp(a.at, b.at, a.length) == 0;
}

/* Whether a statement has a token, such as the modifier `.nc`. */
static inline bool ptx_has(const struct gk_ptx_statement *s, const char *token)
{
    return ptx_find(s->text, ptx_span(token)).length > 0;
}

#endif
