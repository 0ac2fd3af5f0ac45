/* A kernel's declaration, and the state of one call while it is matched against it. */
#ifndef GKC_CALL_H
#define GKC_CALL_H

#include "compiler/front/clauses.h"
#include "compiler/front/targets.h"
#include "compiler/front/types.h"

/* A formal parameter. The kernel's own come first, and then the other names in its shapes. */
struct formal {
    const struct name *name;
    const struct parameter_syntax *syntax; /* NULL for a name that only shapes have */
    const struct word *word;               /* where it first stands */
    bool open_type, string;                /* only in a def: `in x` and `string s` */
    uint32_t type_parameter;               /* the one that gives its type, or NONE */
    bool dimension;                        /* some shape has it */
    bool given_by_shape;                   /* an `in` or an `inout` has it as a whole extent */
    bool narrowed;                         /* a `writes` clause names a part of it */
    bool takes_vector;                     /* as a matrix of one column */
    uint16_t inplace; /* the parameter that it may overwrite, or GKP_NO_INDEX */
    const struct clause *align;
    const struct expression *pass; /* as in `texture(x, filter="linear")`, or NULL */
};

/* The declaration of a kernel, a function or a def. */
struct signature {
    struct kernel *kernel;
    const struct statement *syntax; /* without its tokens */
    struct parameter_list tokens;
    struct signature *namesake;              /* in another library */
    struct specialisation **specialisations; /* NULL unless it is generic */
    uint64_t step;                           /* when it was declared */
    struct def *def;                         /* NULL for a kernel */
    bool broken;                             /* it had an error, so its calls fail quietly */
    struct formal *formals;
    uint32_t formal_count;

    /* Its settings, which are NULL where they are not given. */
    const struct clause *grid, *block, *threads, *shared, *any_block;
    const struct clause *cache, *carveout, *priority, *cooperative, *cluster;
    const struct clause *workspace, *host_workspace, *uncapturable, *supplied, *repack,
        *unrepeatable;
    const struct clause *effect, *last_assert, *status;
    struct cost_clauses costs;
    uint32_t status_parameter;
    bool has_requirements;
};

/* What one call gives a formal. */
struct actual {
    bool known;     /* `value` is known, or a tensor's `shape` */
    bool has_view;  /* a tensor's `view` is known too */
    bool given;     /* the caller wrote it */
    bool absent;    /* it is an optional tensor that is left out */
    bool returns;   /* it is a repacked `inout`, and must be copied back to `original` */
    bool named;     /* the caller passes it by name */
    bool is_loaded; /* it is a value, which the one element of `view` gives during the run */
    bool is_list;   /* `view` is its first entry, and `shape` has one more axis, for the entries */
    bool is_past_end;    /* the address that is passed is one element further on */
    bool guesses_stride; /* as in an access */
    bool hidden;         /* a `param` has this name, so it is not a dimension */
    struct value value;
    struct shape shape;
    struct view view, original;
    VECTOR(struct view) further; /* a list's other entries */
    const struct location *location;
    size_t accesses_before; /* in the module, when its view had been evaluated */
    struct target *target;
    struct symbol *symbol;  /* that stands for it in a def's body */
    bool direct;            /* a def's body writes the target itself */
    unsigned strides_taken; /* a bit for each axis whose stride the kernel is given */
};

struct token_use {
    struct view view;
    unsigned mode;
    const struct location *location;
};

struct call {
    const struct signature *signature;
    const struct expression *syntax;
    struct actual *actuals; /* one for each formal */
    bool tentative;         /* shapes are being inferred, so a name that is not known is no error */
    bool has_aliases; /* it has no declaration, and an argument that it writes overlaps another */
    struct type_binding types[MAX_TYPE_PARAMETERS];
    bool estimates;    /* costs are being evaluated, so a loaded value is guessed */
    bool takes_counts; /* in an expression of loaded values, `/` of integers is whole */
    bool loads_grid;   /* `grid` then holds its three extents */
    bool grid_is_bounded;
    struct view grid;
    struct token_use *tokens; /* one for each of the signature's */
};

static inline enum parameter_mode mode_of(const struct call *call, uint32_t i)
{
    const struct kernel *kernel = call->signature->kernel;
    return i < kernel->parameter_count ? kernel->parameters[i].mode : MODE_VALUE;
}

static inline gkrt_type type_of(const struct call *call, uint32_t i)
{
    const struct formal *formal = &call->signature->formals[i];
    if (!formal->syntax)
        return GKRT_I64;
    return formal->type_parameter == NONE ? call->signature->kernel->parameters[i].type
                                          : call->types[formal->type_parameter].type;
}

static inline bool is_optional(const struct call *call, uint32_t i)
{
    return mode_of(call, i) != MODE_VALUE && call->signature->formals[i].syntax->optional;
}

static inline bool is_present_tensor(const struct call *call, uint32_t i)
{
    return mode_of(call, i) != MODE_VALUE && !call->actuals[i].absent;
}

static inline bool has_setup(const struct kernel *kernel)
{
    return kernel->setups[HOST_CODE] || kernel->setups[CUDA_CODE];
}

/* signatures.c */
/* These two make a kernel and its signature, without giving them a name in the graph. */
struct kernel *new_kernel(struct elaborator *e, const struct statement *s);
bool read_signature_of(struct elaborator *e, struct kernel *kernel, const struct statement *s,
                       struct signature *signature);
uint32_t find_formal(const struct signature *signature, const struct name *name);
/* The parameter that a `writes` clause names; NONE for any other clause. */
uint32_t written_parameter(const struct signature *signature, const struct clause *clause);
/* Takes in a `symbol` or a `setup`, and passes over any other clause. */
bool read_symbol(struct elaborator *e, struct kernel *kernel, const struct clause *clause);
bool report_redeclared(struct elaborator *e, const struct word *word,
                       const struct signature *other);

/* members.c */
typedef VECTOR(const struct expression *) member_list;
/* `{a, b}`, `[a, b]` or `(a, b)`; or as in C, `make_int2(a, b)` or `dim3(a, b)`. */
bool is_struct_value(struct elaborator *e, const struct expression *x);
/* Appends the members at any depth, or `x` itself if it has none. */
void list_members(struct elaborator *e, const struct expression *x, member_list *members);
/* The same, but there must be one for each field of the group that `p` begins. */
bool list_members_of(struct elaborator *e, const struct parameter_syntax *p,
                     const struct expression *x, member_list *members);
/* Replaces the arrays and vectors in the signature's syntax with their fields. */
bool expand_members(struct elaborator *e, struct signature *signature);

/* structs.c */
bool aligns_a_struct(const struct signature *signature, const struct clause *clause);
/* It needs the parameters' types, so for a generic kernel it is done for each specialisation. */
bool read_structs(struct elaborator *e, const struct signature *signature);

/* specialisations.c. Once the arguments are matched, gives a call a signature for its types. */
bool specialise(struct elaborator *e, struct call *call);
const char *cxx_type(gkrt_type type, enum code_kind kind);

/* call_arguments.c. Evaluates what the caller wrote, in the caller's scope. */
bool match_arguments(struct elaborator *e, struct call *call, struct target *targets,
                     size_t target_count);
/* For a call without a declaration, which has evaluated a tensor already. */
bool give_argument(struct elaborator *e, struct call *call, uint32_t i, const struct expression *x,
                   const struct view *view);
/* The same as `match_arguments`, for `call_on_views`. */
bool match_views(struct elaborator *e, struct call *call,
                 const struct implementation *implementation, const struct view *operands,
                 struct target *target);

/* optional.c */
bool is_null(struct elaborator *e, const struct expression *x);
/* Fails unless the parameter is optional. */
bool leave_out(struct elaborator *e, struct call *call, uint32_t i,
               const struct location *location);
/* For a binary expression: whether it is `x == null` or `x != null`. */
bool is_null_test(struct elaborator *e, const struct expression *x);
bool evaluate_null_test(struct elaborator *e, const struct expression *x, struct value *value);
/* Gives 0 to the unknown dimensions that only absent tensors have. */
void zero_absent_dimensions(struct call *call);

/* tokens.c */
/* Moves the tokens from the signature's syntax to its own list. */
bool set_tokens_aside(struct elaborator *e, struct signature *signature);
/* The same for a call's arguments. The caller frees the call's `tokens`. */
bool match_tokens(struct elaborator *e, struct call *call);
/* Adds them to the op that was begun last. */
void add_token_accesses(struct elaborator *e, const struct call *call);

/* functions.c */
/* Returns a function's declaration with its workspace as a first parameter. */
const struct statement *with_workspace(struct elaborator *e, const struct statement *s);
/* Names and aligns the workspace, once the op has its arguments. */
bool settle_function_call(struct elaborator *e, struct op *op);
bool read_workspace(struct elaborator *e, struct signature *signature, const struct clause *clause);

/* launches.c. Checks and takes in the launch settings that do not depend on a call. */
bool read_launch_settings(struct elaborator *e, struct signature *signature);

/* calls.c */
/* Emits the call if its arguments were matched, and frees its memory. */
bool finish_call(struct elaborator *e, struct call *call, bool is_matched);
void suggest_declared(struct elaborator *e, const struct library *library,
                      struct suggestion *suggestion);
/* Calls a kernel for a contraction. `views` are the two operands and the result of `product`. */
bool call_on_views(struct elaborator *e, const struct implementation *implementation,
                   const struct expression *product, const struct view *views);
/* Whether writing the view as the result `out` changes an input, other than by `inplace`. */
bool overwrites_an_input(const struct elaborator *e, const struct call *call, uint32_t out,
                         const struct view *view);
/* If the last error points into a kernel's declaration, adds a note that points at the call. */
void note_call(struct elaborator *e, const struct expression *call);

/* The rest work on the elaborator's current call. */
bool check_call_overlaps(struct elaborator *e);

/* call_shapes.c */
/* The index of the actual with that name, or NONE. There need not be a current call. */
uint32_t find_actual(const struct elaborator *e, const struct name *name);
/* Fails because an actual is not known yet, and does so quietly if the call is tentative. */
bool report_not_known(struct elaborator *e, uint32_t actual);
/* Finds every dimension and shape, and checks the arguments against them. */
bool infer_shapes(struct elaborator *e);
/* Whether some parameter's default is the stride of that formal's axis. */
bool takes_stride(const struct signature *signature, uint32_t formal, int64_t axis);
/* Whether the kernel says `repack`, and cannot take this tensor where it lies. */
struct text stride_text(struct elaborator *e, const struct view *view, uint32_t axis);
bool needs_repacking(struct elaborator *e, uint32_t i);
/* Once all tensors have views: evaluates defaults, and checks values, strides and alignment. */
bool settle_values(struct elaborator *e);

/* loaded_values.c. Tensors of one element that are given to value parameters. */
/* These two are called in the caller's scope. `view` is NULL unless `x` has been evaluated. The
 * second needs the parameter's type. */
bool take_loaded(struct elaborator *e, struct call *call, uint32_t i, const struct expression *x,
                 const struct view *view);
bool convert_loaded(struct elaborator *e, struct call *call, uint32_t i);
bool load_function_of_index(struct elaborator *e, struct call *call, uint32_t i);
/* A default that uses a loaded value is one too. The first marks those, before shapes are inferred.
 * The second computes them, and copies the values that the call would overwrite. */
void mark_loaded_defaults(struct elaborator *e);
bool settle_loaded(struct elaborator *e);
/* What a name of a loaded value gives where a number is needed. */
bool evaluate_loaded_name(struct elaborator *e, const struct expression *x, struct value *value);
bool uses_loaded(struct elaborator *e, const struct expression *x);
/* For an assert that uses one: adds a check to the run. */
bool assert_loaded(struct elaborator *e, const struct clause *clause);
/* For a grid that uses one: computes the call's `grid`, and makes `fields` the launch of the blocks
 * that stand in for it. They must hold the block already. */
bool load_grid(struct elaborator *e, struct value fields[GKP_LAUNCH_FIELDS]);

/* passing.c. The setting `pass`, and the variants of a kernel. */
bool read_pass(struct elaborator *e, struct signature *signature, const struct clause *clause);
/* `x` is the call, such as `texture(x, filter="linear")`. */
bool pass_as(struct elaborator *e, struct signature *signature, uint32_t i, enum passed_as as,
             const struct expression *x);
/* Whether the hardware cannot take the tensor where it lies. */
bool must_be_copied(struct elaborator *e, uint32_t i);
/* Sets `*variant` to the kernel that the op calls, once all the call's views are final. */
bool choose_variant(struct elaborator *e, struct kernel **variant);
/* Adds the arguments that follow the declared ones. */
void add_further_arguments(struct elaborator *e, const struct kernel *variant);

/* pointer_lists.c. A list of tensors that is given to a parameter with `pass pointers`. */
/* Sets the actual's `view` and `further`, and `shape` to that of the whole list. */
bool evaluate_list(struct elaborator *e, struct call *call, uint32_t i, const struct expression *x,
                   struct shape *shape);
bool evaluate_list_stride(struct elaborator *e, const struct expression *call,
                          const struct actual *list, uint32_t axis, struct value *value);
bool overlaps_further_entries(const struct elaborator *e, const struct actual *list,
                              const struct view *view);

/* launches.c. Checks the asserts, and evaluates the grid. `*launch` is NONE if there is none. */
bool evaluate_launch(struct elaborator *e, uint32_t *launch);

/* preconditions.c. These add the checks before the call and after it. */
bool elaborate_requirements(struct elaborator *e);
bool check_status(struct elaborator *e);

#endif
