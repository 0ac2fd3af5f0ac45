/* The elaborator's state, shared by the files of this folder. A function that returns bool has
 * reported an error when it returns false, or met a name whose own error was reported earlier. */
#ifndef GKC_ELABORATOR_H
#define GKC_ELABORATOR_H

#include "compiler/front/elaborate.h"
#include "compiler/front/values.h"

#ifdef GK_FUZZING /* a large graph would only slow the fuzzer down */
enum { MAX_OPS = 200, MAX_STEPS = 20000, MAX_LITERAL_BYTES = 1 << 20 };
#else
enum { MAX_OPS = 5000000, MAX_STEPS = 100000000, MAX_LITERAL_BYTES = 1 << 30 };
#endif
enum { MAX_BLOCKS = 100000, MAX_IMPORT_DEPTH = 64 };

/* A variable. A temporary moves to a new buffer each time that it is assigned whole. */
struct tensor {
    uint32_t buffer;
    uint32_t block;      /* where it was made */
    uint32_t generation; /* counts changes of shape, which end its views */
    bool declared;
    bool untouched; /* no op has used `buffer` yet */
    bool swapped;
    uint32_t own_buffer;       /* if so: its buffer before that */
    struct alias *alias;       /* what it is a copy of, where NumPy would share memory */
    struct original *original; /* set once it has such a copy */
    unsigned replacements;     /* how many open statements assign it whole */
    struct tensor *entry_copy; /* stands in for one of the top level inside an entry */
};

struct view {
    struct tensor *tensor; /* NULL for a temporary with no name */
    uint32_t buffer, generation;
    uint32_t rank;
    uint8_t axes[GKRT_MAX_RANK];                  /* the buffer's axis for each of the view's */
    int64_t lo[GKRT_MAX_RANK], hi[GKRT_MAX_RANK]; /* by the buffer's axes */
    int64_t slack[GKRT_MAX_RANK];           /* how much further along it may lie at run time */
    uint32_t dynamic_offset[GKRT_MAX_RANK]; /* where there is slack: an expression for how much */
    bool is_computed;                       /* it holds the value of an array expression */
};

enum symbol_kind {
    SYMBOL_PARAM,
    SYMBOL_NUMBER,
    SYMBOL_TENSOR,
    SYMBOL_VIEW,
    SYMBOL_OPEN,   /* a def's result, until an assignment gives it its type and shape */
    SYMBOL_ABSENT, /* a def's optional tensor that the call leaves out */
    SYMBOL_BROKEN
};

struct symbol {
    enum symbol_kind kind;
    const struct word *word;
    unsigned depth;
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

/* What a name stands for at present. Kernels and libraries have name spaces of their own. */
struct binding {
    struct symbol *symbol;
    struct signature *kernels;
    struct library *library;
    const struct location *tensor, *entry; /* these are unique in a plan, whatever their scope */
    uint32_t constants;                    /* of this name, in loops and defs */
    bool has_ended;                        /* it named a tensor in a scope that is closed */
    bool abandoned;                        /* a statement that an error left out would define it */
};

struct define {
    const struct name *name;
    const char *text;
    bool used;
};

struct pending_read {
    struct view view;
    const struct location *location;
    unsigned depth; /* of the expression */
};

struct tensor_use {
    struct view view;
    unsigned mode;
    const struct location *location;
    bool is_by_kernel; /* a call of one, as opposed to an expression, a copy or a fill */
};

struct alias_read {
    const struct tensor *tensor;
    struct alias *alias;
    const struct location *location;
};

struct aliases {
    struct pool pool;
    VECTOR(struct tensor_use) uses;     /* by the current statement */
    VECTOR(struct original *) outdated; /* whose copies were changed in place */
    VECTOR(struct alias_read) read_in_loops;
    unsigned loop_depth;
};

/* A slice that ends at minus zero. */
struct open_end {
    const struct expression *bound;
    int64_t length;
    bool is_settled;
};

struct elaborator {
    struct syntax *syntax;
    struct diagnostics *diagnostics;
    struct module *module;
    const struct elaborate_options *options;
    VECTOR(struct define) defines;
    VECTOR(struct binding) bindings; /* by name */
    struct symbol *newest, *spare;
    unsigned depth, loops;
    VECTOR(uint64_t) scope_starts; /* the step at which each open scope began */
    uint32_t block;
    bool is_placed; /* within `on` */
    uint8_t place;
    struct swap_scope *swap_scope;
    uint64_t steps, op_count;
    uint64_t work, literal_bytes; /* towards MAX_STEPS; bytes of constants that no file holds */
    const struct location *first_statement; /* of the entry that the top level forms */
    bool stopped;                           /* a limit was passed */
    struct call *call;                      /* while a kernel's own expressions are evaluated */
    const struct expansion *expansion;      /* the innermost call of a def */
    uint64_t statement;                     /* the step of the innermost one */
    struct pool terms;                      /* of array expressions, while any is open */
    unsigned open_expressions;
    /* What those read. Their ops are made last, so a call within them must not write it. */
    VECTOR(struct pending_read) pending;
    size_t pending_at_call; /* how many there were when the innermost call began */
    struct aliases aliases;
    VECTOR(struct open_end) open_ends; /* of the open statements */
    VECTOR(struct implementation) implementations;
    struct shared_constant *constants; /* from files, in loops and defs */
    uint64_t searches;
    struct call_chain *spare_links;
    unsigned unused_links;    /* how many of the innermost ones have no op yet */
    uint64_t bytes_for_notes; /* what it takes to tell in which pass or call each op was made */
    string_list open_files, imported;
};

#define ERROR(e, location, ...) FAIL((e)->diagnostics, location, __VA_ARGS__)
/* For "%.*s": what the source says at a place. */
#define QUOTE(location) \
    (int)MIN((location)->length, 60), (location)->source->text + (location)->offset

static inline struct buffer *buffer_of(const struct elaborator *e, const struct view *view)
{
    return &e->module->buffers.items[view->buffer];
}

static inline bool is_lasting(const struct elaborator *e, const struct tensor *tensor)
{
    return e->module->buffers.items[tensor->swapped ? tensor->own_buffer : tensor->buffer].kind !=
           KIND_TEMP;
}

/* statements.c */
bool elaborate_list(struct elaborator *e, struct statement_list list);
/* Excuses the names that a statement would have defined, had an error not left it out. */
void abandon_statement(struct elaborator *e, const struct statement *s);

/* control.c, loops.c, swaps.c */
bool elaborate_if(struct elaborator *e, const struct statement *s);
bool elaborate_check(struct elaborator *e, const struct statement *s);
bool elaborate_repeat(struct elaborator *e, const struct statement *s);
bool elaborate_while(struct elaborator *e, const struct statement *s);
bool elaborate_swap(struct elaborator *e, const struct statement *s);

/* locations.c */
bool evaluate_place(struct elaborator *e, const struct place_syntax *syntax, uint8_t *place);
bool elaborate_on(struct elaborator *e, const struct statement *s);

/* shifts.c */
/* Narrows an axis to begin at a place that may vary. `to` is NULL for an index. */
bool narrow_dynamically(struct elaborator *e, const struct expression *x, struct value from,
                        const struct value *to, struct view *view, uint8_t axis);
/* The view's first shift in the graph's table, or NONE. */
uint32_t dynamic_offset_of(struct elaborator *e, const struct view *view);
bool dynamic_offsets_keep_alignment(const struct elaborator *e, const struct view *view,
                                    uint64_t alignment);
/* Takes the range of a scalar that is about to be added. */
bool limit_scalar(struct elaborator *e, const struct statement *s, struct buffer *scalar);

/* A def that is called among a call's arguments may give a temporary a new buffer. */
static inline void follow_tensor(struct view *view)
{
    if (view->tensor)
        view->buffer = view->tensor->buffer;
}

/* scope.c */
struct binding *binding_of(struct elaborator *e, const struct name *name);
/* Within a kernel's own expressions, only names of the top level are seen; within a def, its own
 * and those that the top level has declared above it. */
struct symbol *find_symbol(struct elaborator *e, const struct name *name);
/* The same, for a use of its value. */
const struct symbol *use_symbol(struct elaborator *e, const struct name *name);
/* What a new name would hide, if the innermost loop's or branch's body has read that; else NULL. */
const struct symbol *find_read_in_body(struct elaborator *e, const struct name *name);
bool names_absent(struct elaborator *e, const struct expression *x);
/* NULL if the scope has that name already. It starts as SYMBOL_BROKEN, for the caller to fill. */
struct symbol *declare(struct elaborator *e, const struct word *word);
/* The same for a name that is assigned for the first time, which may be an open result. */
struct symbol *declare_target(struct elaborator *e, const struct word *word);
void open_scope(struct elaborator *e);
void close_scope(struct elaborator *e);
bool report_unknown_name(struct elaborator *e, const struct word *word);
bool resolve_type(struct elaborator *e, const struct word *word, gkrt_type *type);
/* The same, but only for a type's own name. */
bool resolve_own_type(struct elaborator *e, const struct word *word, gkrt_type *type);
/* The index of a word among `choices`, which end with NULL; else -1, and an error about `what`. */
int choose_word(struct elaborator *e, const struct word *word, const char *const *choices,
                const char *what);

/* numbers.c */
bool evaluate(struct elaborator *e, const struct expression *x, struct value *value);
bool evaluate_number(struct elaborator *e, const struct expression *x, struct value *value);
bool evaluate_truth(struct elaborator *e, const struct expression *x, struct value *value);
/* These three need the value at compile time. */
bool evaluate_integer(struct elaborator *e, const struct expression *x, int64_t *integer);
bool evaluate_condition(struct elaborator *e, const struct expression *x, bool *holds);
bool evaluate_string(struct elaborator *e, const struct expression *x, const char **string);
/* Judges without evaluating, since the side of a conditional that is not taken may be faulty. */
bool is_float(struct elaborator *e, const struct expression *x);
/* For a unary or a binary expression; `!`, `&&` and `||` are the operations on bits. */
enum operation operation_of(const struct expression *x);

/* strings.c */
/* As evaluate_string, but yields a value. */
bool evaluate_text(struct elaborator *e, const struct expression *x, struct value *value);
bool evaluate_template(struct elaborator *e, const struct expression *x, struct value *value);

/* builtins.c */
extern const char *const builtin_functions[], *const builtin_constants[];
bool evaluate_builtin(struct elaborator *e, const struct expression *call, struct value *value);

/* views.c */
struct view whole_view(const struct elaborator *e, struct tensor *tensor, uint32_t buffer);
struct view new_temporary(struct elaborator *e, const char *name, const struct location *location,
                          gkrt_type type, const struct shape *shape);
bool evaluate_view(struct elaborator *e, const struct expression *x, struct view *view);
bool evaluate_bound(struct elaborator *e, const struct expression *x, int64_t extent, bool is_index,
                    struct value *result);
/* By an index or a slice, whose step it ignores. `axis` is the buffer's. */
bool narrow_axis(struct elaborator *e, const struct expression *x, struct view *view, uint8_t axis);
bool check_index_count(struct elaborator *e, const struct expression *x, uint32_t rank,
                       size_t count);
struct shape view_shape(const struct view *view);
int64_t view_stride(const struct elaborator *e, const struct view *view, uint32_t axis);
int64_t view_offset(const struct elaborator *e, const struct view *view);
bool is_whole(const struct elaborator *e, const struct view *view);
bool views_overlap(const struct elaborator *e, const struct view *a, const struct view *b);
bool views_are_identical(const struct view *a, const struct view *b);

/* targets.c */
struct target {
    const struct expression *syntax; /* NULL for the result of a call within a call */
    bool exists;                     /* `view` is valid */
    bool flexible;                   /* it takes whatever type and shape it is given */
    bool pins_type, pins_shape;      /* it would, but for a run-time loop or branch */
    const char *pinned_name;         /* then: its own, or the caller's for a def's result */
    bool is_written;
    struct tensor *replaced; /* if its name gets a new value, as opposed to its elements */
    struct view view;
};
bool evaluate_target(struct elaborator *e, const struct expression *x, struct target *target);
bool require_writable(struct elaborator *e, const struct view *view,
                      const struct location *location);
/* Refuses a value that would give the target another shape or a wider type, were it not pinned. */
bool check_pinned(struct elaborator *e, const struct target *target, gkrt_type type,
                  const struct shape *shape, const struct location *location);
/* Shows how to replace a named number with something that can change. */
void note_changing_number(struct elaborator *e, const struct symbol *symbol);
/* Readies a target for a value, giving a temporary a new buffer if it is `wholly_written`. */
bool prepare_target(struct elaborator *e, struct target *target, gkrt_type type,
                    const struct shape *shape, bool wholly_written);
/* So that a failed assignment causes no further errors. */
void abandon_targets(struct elaborator *e, struct expression_list targets);

/* aliases.c */
void note_tensor_use(struct elaborator *e, const struct op *op, const struct view *view,
                     unsigned mode, const struct location *location);
/* After each statement: judges its reads, and then its writes. */
void follow_tensor_uses(struct elaborator *e);
bool begin_assignment(struct elaborator *e, const struct statement *s, struct target *target);
void end_assignment(struct elaborator *e, const struct statement *s, struct target *targets,
                    bool is_done);
/* Refuses to update a copy of a slice in place. */
bool require_no_slice_copy(struct elaborator *e, const struct view *view,
                           const struct location *location);
void forget_aliases(struct tensor *tensor);
struct alias_mark {
    uint64_t step;
    size_t outdated, reads;
};
/* Around the body of a run-time loop. */
struct alias_mark begin_alias_loop(struct elaborator *e);
void end_alias_loop(struct elaborator *e, struct alias_mark mark);
void finish_aliases(struct elaborator *e);

/* open_ends.c */
/* Two shapes must broadcast, so each vouches for the lengths of the slices within the other. */
void settle_open_ends(struct elaborator *e, const struct location *a, const struct shape *a_shape,
                      const struct location *b, const struct shape *b_shape);
/* Drops the open ends from `first` on, and refuses one that is not settled. */
bool close_open_ends(struct elaborator *e, size_t first);
bool report_minus_zero(struct elaborator *e, const struct expression *bound);

/* arrays.c */
/* A mathematical function of a scalar counts for the first, since it may take a kernel. */
bool is_tensor_expression(struct elaborator *e, const struct expression *x);
bool has_tensors(struct elaborator *e, const struct expression *x);
/* Whether it is a tensor, but neither a view nor a call's result. */
bool is_computed(struct elaborator *e, const struct expression *x);
/* For `a ? b : c`: whether compile time decides it. */
bool is_known_choice(struct elaborator *e, const struct expression *x);
/* Computes a tensor into a new temporary. */
bool compute_view(struct elaborator *e, const struct expression *x, struct view *view);
/* `target` is NULL if the statement's is itself computed, as with a step. */
bool assign_array(struct elaborator *e, const struct statement *s, struct target *target);
void suggest_array_functions(struct suggestion *suggestion);

/* emit.c. Ops and messages are within a call or a loop from when it is entered until it is left. */
void enter_call_chain(struct elaborator *e, struct call_chain link);
void leave_call_chain(struct elaborator *e);
/* Arguments and accesses go to the op that was begun last. */
struct op *begin_op(struct elaborator *e, enum op_kind kind, const char *name,
                    const struct location *location);
void add_tensor_argument(struct elaborator *e, const struct view *view, unsigned mode,
                         const struct location *location);
void add_access(struct elaborator *e, const struct view *view, unsigned mode,
                const struct location *location);
void add_null_argument(struct elaborator *e, gkrt_type type, unsigned mode,
                       const struct location *location);
void add_value_argument(struct elaborator *e, gkrt_type type, const struct value *value);
struct op *emit_copy(struct elaborator *e, const struct view *to, const struct view *from,
                     const struct location *location, const struct location *source);
struct op *emit_fill(struct elaborator *e, const struct view *to, const struct value *value,
                     const struct location *location);

struct cost_clauses {
    const struct clause *cost, *flops, *bytes, *threads, *tensor_cores;
};
/* Replaces the op's defaults with what the clauses say. */
bool evaluate_costs(struct elaborator *e, const struct cost_clauses *clauses, struct op *op);
/* Checks the form of a clause that may be given once, and stores it. */
bool take_clause(struct elaborator *e, const struct clause *clause, size_t least, size_t most,
                 const struct clause **slot);

/* declarations.c, libraries.c, signatures.c, assignments.c */
bool read_defines(struct elaborator *e);
bool check_defines_used(struct elaborator *e);
bool declare_name(struct elaborator *e, const struct statement *s);
bool declare_tensor(struct elaborator *e, const struct statement *s);
bool declare_token(struct elaborator *e, const struct statement *s);
bool declare_library(struct elaborator *e, const struct statement *s);
struct library *find_library(struct elaborator *e, const struct word *word);
static inline bool declares_function(const struct statement *s)
{
    return s->type.name && strcmp(s->type.name->text, "function") == 0;
}
/* Reads `KEYWORD [host | cuda] "name";` into `symbols`, by kind of code. */
bool read_code_name(struct elaborator *e, const struct clause *clause, const char **symbols);
bool declare_kernel(struct elaborator *e, const struct statement *s);
bool elaborate_assignment(struct elaborator *e, const struct statement *s);
bool elaborate_op(struct elaborator *e, const struct statement *s);

/* origins.c */
/* Whether a constant's value is file(...), a conversion of that, external(...) or `supplied`. */
bool names_origin(struct elaborator *e, const struct expression *x);
/* Gives the buffer its origin, and completes the form if its shape is `[...]`. */
bool evaluate_origin(struct elaborator *e, const struct statement *s, struct tensor_form *form,
                     struct buffer *buffer);
/* Adds a constant of a loop or a def, unless an equal one from the same file is there already. */
uint32_t add_shared_constant(struct elaborator *e, struct buffer buffer, const struct shape *shape);
void forget_constants(struct elaborator *e);

/* defs.c, expansion.c */
bool declare_def(struct elaborator *e, const struct statement *s);
bool require_no_in_parameter(struct elaborator *e, const struct view *view,
                             const struct location *location);

/* calls.c */
bool is_kernel_call(struct elaborator *e, const struct expression *x);
bool call_kernel(struct elaborator *e, const struct expression *call, struct target *targets,
                 size_t target_count);

#endif
