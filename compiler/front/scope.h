/* Names, and what they stand for. */
#ifndef GKC_SCOPE_H
#define GKC_SCOPE_H

#include "compiler/front/elaborator.h"
#include "compiler/front/variables.h"

enum symbol_kind {
    SYMBOL_PARAM,
    SYMBOL_NUMBER,
    SYMBOL_TENSOR,
    SYMBOL_VIEW,
    SYMBOL_OPEN,   /* a def's result, until an assignment gives it its type and shape */
    SYMBOL_ABSENT, /* a def's optional tensor that the call leaves out */
    SYMBOL_BROKEN  /* its declaration had an error, so its uses fail quietly */
};

struct symbol {
    enum symbol_kind kind;
    const struct word *word;
    unsigned depth;       /* of its scope */
    uint64_t step;        /* when it was made */
    uint64_t last_read;   /* the step of its latest use */
    unsigned last_reader; /* how many calls of defs deep that was */
    struct symbol *shadowed, *older;
    union {
        struct value value;
        struct tensor *tensor;
        struct view view;
    };
};

/* Everything that one name stands for. Kernels and libraries have their own name spaces. */
struct name_binding {
    struct symbol *symbol;
    struct signature *kernels;
    struct library *library;
    const char *prelude_file;              /* that has a kernel or a def of this name, or NULL */
    const struct location *tensor, *entry; /* these are unique in a plan, whatever their scope */
    uint32_t constants;                    /* how many in loops and defs have had this name */
    bool has_ended;                        /* it named a tensor in a scope that is closed */
    bool abandoned;                        /* a statement that an error left out would define it */
};

struct scopes {
    VECTOR(struct name_binding) bindings; /* by the name's id */
    struct symbol *newest, *spare;        /* two lists, linked by `older` */
    VECTOR(uint64_t) starts;              /* the step at which each open scope began */
    unsigned depth;                       /* 0 at the top level */
    unsigned loops;                       /* how many loops are being unrolled */
};

static inline bool is_number_symbol(const struct symbol *symbol)
{
    return symbol && (symbol->kind == SYMBOL_PARAM || symbol->kind == SYMBOL_NUMBER);
}

/* The tensor that a symbol names or is a view of, or NULL. */
static inline struct tensor *tensor_of(const struct symbol *symbol)
{
    if (symbol && symbol->kind == SYMBOL_VIEW)
        return symbol->view.tensor;
    return symbol && symbol->kind == SYMBOL_TENSOR ? symbol->tensor : NULL;
}

void open_scope(struct elaborator *e);
void close_scope(struct elaborator *e);
bool is_in_loop_or_branch(const struct elaborator *e);
struct name_binding *binding_of(struct elaborator *e, const struct name *name);

/* A kernel's own expressions see only the names of the top level. A def sees its own names, and
 * those that the top level has declared above it. */
struct symbol *find_symbol(struct elaborator *e, const struct name *name);
/* The same, but NULL unless `x` is a name. */
struct symbol *symbol_named_by(struct elaborator *e, const struct expression *x);
/* The same as `find_symbol`, and records that the value is read. */
const struct symbol *use_symbol(struct elaborator *e, const struct name *name);
/* What a new name would hide, if the innermost loop's or branch's body has read that; else NULL. */
const struct symbol *find_read_in_body(struct elaborator *e, const struct name *name);
bool names_absent(struct elaborator *e, const struct expression *x);
bool report_unknown_name(struct elaborator *e, const struct word *word);

/* Fails if the scope has that name already. It starts as SYMBOL_BROKEN, for the caller to fill. */
struct symbol *declare(struct elaborator *e, const struct word *word);
/* The same for a name that is assigned for the first time, which may be an open result. */
struct symbol *declare_target(struct elaborator *e, const struct word *word);
/* The name must be new in its scope. */
struct symbol *declare_number(struct elaborator *e, const struct word *word, struct value value);

/* globals.c, for a name with a dot. The first is silent, and gives NULL if there is no such
 * variable. */
struct symbol *declare_global(struct elaborator *e, const struct name *name);
bool report_unknown_global(struct elaborator *e, const struct word *word);

#endif
