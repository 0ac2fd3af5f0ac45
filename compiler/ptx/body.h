/* A function's body, decoded: its symbols, instructions and basic blocks. Every part points at the
 * text that it came from, so a rewrite changes only that text, and the rest prints as it was. */
#ifndef GKC_PTX_BODY_H
#define GKC_PTX_BODY_H

#include "compiler/ptx/module.h"
#include "compiler/ptx/opcodes.h"

enum ptx_space { PTX_GENERIC, PTX_GLOBAL, PTX_CONST, PTX_SHARED, PTX_LOCAL, PTX_PARAM };

/* What a name means. Two names that are spelt alike in different scopes are two symbols. */
struct ptx_symbol {
    enum ptx_symbol_kind {
        PTX_REGISTER,
        PTX_SPECIAL_REGISTER, /* such as %tid */
        PTX_VARIABLE,
        PTX_LABEL,
        PTX_EXTERNAL /* a function, or a name that the module does not define */
    } kind;
    struct gk_ptx_span name;
    uint32_t scope;               /* braces count from 0, for the body's own; NONE outside it */
    enum ptx_space space;         /* of a variable */
    struct ptx_variable variable; /* how a variable or a register is declared */
    uint32_t instruction;         /* that follows a label */
    const struct ptx_function *function; /* if the module has its body */
};

typedef VECTOR(struct ptx_operand) ptx_operand_list;

struct ptx_operand {
    enum ptx_operand_kind {
        PTX_VALUE,   /* a symbol, a number, or their sum; `_` is the number 0 */
        PTX_ADDRESS, /* the same in brackets; a texture's coordinates are its elements */
        PTX_VECTOR,  /* {a, b} */
        PTX_PAIR,    /* a|b */
        PTX_LIST     /* (a, b), in a call */
    } kind;
    uint32_t symbol; /* or NONE */
    uint64_t number; /* a float's bits, as the instruction's last type has them */
    bool is_negated; /* !%p, or -%r */
    bool is_opaque;  /* its number is an expression that has not been worked out */
    char component;  /* 'x' of %tid.x, or 0 */
    struct gk_ptx_span text, name;
    ptx_operand_list elements;
};

struct ptx_instruction {
    enum ptx_opcode opcode;
    enum ptx_family family;
    VECTOR(struct gk_ptx_span) modifiers; /* all of them, such as `.L2::128B` */
    struct ptx_type type, source_type;    /* the first and the last among them */
    enum ptx_space space, source_space;   /* likewise */
    uint32_t vector_length;               /* 4 for .v4; else 1 */
    bool has_result;                      /* it writes the registers of its first operand */
    struct ptx_operand guard;             /* whose symbol is NONE if there is none */
    ptx_operand_list operands;
    const struct gk_ptx_statement *statement;
    uint32_t block;
};

struct ptx_block {
    struct span instructions;
    index_list successors;
};

struct ptx_body {
    const struct ptx_function *function;
    /* The function's parameters, then its results, and then the rest. Of registers that are
     * declared as a range, it has those that are used. */
    VECTOR(struct ptx_symbol) symbols;
    VECTOR(struct ptx_instruction) instructions;
    VECTOR(struct ptx_block) blocks;
};

/* The parts of a `call`. */
struct ptx_call {
    ptx_operand_list results, arguments;
    const struct ptx_symbol *callee; /* a register, if the call is through a pointer */
};

/* NULL if it is not well formed. The result is in the pool, and points into the module. */
const struct ptx_body *decode_ptx_body(struct pool *pool, const struct ptx_module *m,
                                       const struct ptx_function *f);
struct ptx_call ptx_call_of(const struct ptx_body *body, const struct ptx_instruction *call);
/* PTX_GENERIC unless the token names a state space. */
enum ptx_space parse_ptx_space(struct gk_ptx_span token);

static inline bool has_modifier(const struct ptx_instruction *i, const char *modifier)
{
    EACH(own, i->modifiers)
        if (gk_ptx_is(*own, modifier))
            return true;
    return false;
}

/* The elements of a vector or a pair; any other operand is its own only one. */
static inline ptx_operand_list ptx_elements(const struct ptx_operand *o)
{
    return o->kind == PTX_VECTOR || o->kind == PTX_PAIR
               ? o->elements
               : (ptx_operand_list){(struct ptx_operand *)o, 1, 1};
}

#endif
