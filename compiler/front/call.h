/* A kernel's declaration, and the state of one call while it is matched against it. */
#ifndef GKC_CALL_H
#define GKC_CALL_H

#include "compiler/front/types.h"

/* The kernel's parameters in order, and then the other names in its shapes. */
struct formal {
    const struct name *name;
    const struct parameter_syntax *syntax; /* NULL for a name that only shapes have */
    const struct word *word;               /* where it first stands */
    bool open_type, string;                /* only in a def */
    uint32_t type_parameter;               /* that gives its type, or NONE */
    bool dimension;
    bool given_by_shape; /* an `in` or `inout` has it as a whole extent */
    bool narrowed;       /* by `writes` */
    uint16_t inplace;    /* the parameter that it may overwrite, or GKP_NO_INDEX */
    const struct clause *align;
};

struct signature {
    struct kernel *kernel;
    const struct statement *syntax;
    struct signature *namesake;              /* in another library */
    struct specialisation **specialisations; /* of a generic kernel */
    uint64_t step;                           /* when it was declared */
    struct def *def;                         /* NULL for a kernel */
    bool broken, effect;
    struct formal *formals;
    uint32_t formal_count;
    const struct clause *grid, *block, *threads, *shared;
    const struct clause *cache, *carveout, *priority, *cooperative, *cluster;
    const struct clause *workspace, *uncapturable, *repack, *unrepeatable;
    bool has_requirements;
    const struct clause *status;
    uint32_t status_parameter;
    struct cost_clauses costs;
    struct parameter_list tokens; /* `syntax` is without them */
};

struct actual {
    bool known;    /* `value` is, or a tensor's `shape` */
    bool has_view; /* a tensor's `view` is known too */
    bool given;    /* by the caller */
    bool absent;   /* an optional tensor that is left out */
    bool returns;  /* to `original` */
    bool hidden;   /* a `param` has this name, so it is no dimension */
    struct value value;
    struct shape shape;
    struct view view;
    struct view original; /* of an `inout` that is repacked */
    const struct location *location;
    struct target *target;
    struct symbol *symbol;  /* in a def's body */
    bool direct;            /* a def's body writes the target itself */
    unsigned strides_taken; /* a bit for each axis */
};

struct token_use {
    struct view view;
    unsigned mode;
    const struct location *location;
};

struct call {
    const struct signature *signature;
    const struct expression *syntax;
    struct actual *actuals; /* like the formals */
    bool tentative;         /* a name that is not known yet is no error */
    bool blocked;           /* one was met */
    struct type_binding types[MAX_TYPE_PARAMETERS];
    struct token_use *tokens;
    size_t token_count;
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

/* optional.c */
bool is_null(struct elaborator *e, const struct expression *x);
/* Fails unless the parameter is optional. */
bool leave_out(struct elaborator *e, struct call *call, uint32_t i,
               const struct location *location);
/* For a binary expression: `x == null` or `x != null`. */
bool is_null_test(struct elaborator *e, const struct expression *x);
bool evaluate_null_test(struct elaborator *e, const struct expression *x, struct value *value);
/* Gives 0 to the open dimensions that only absent tensors have. */
void zero_absent_dimensions(struct call *call);

/* structs.c */
enum { MAX_STRUCT_ALIGNMENT = 64 };
bool aligns_a_struct(const struct signature *signature, const struct clause *clause);
/* Needs the parameters' types, so for a generic kernel it is done for each instance. */
bool lay_out_structs(struct elaborator *e, const struct signature *signature);

/* instances.c: once the arguments are matched, replaces a generic signature with its instance. */
bool specialise(struct elaborator *e, struct call *call);

/* signatures.c */
/* Takes in a `symbol` or a `setup`, and passes over any other clause. */
bool read_symbol(struct elaborator *e, struct kernel *kernel, const struct clause *clause);
uint32_t find_formal(const struct signature *signature, const struct name *name);
uint32_t written_parameter(const struct signature *signature, const struct clause *writes);
bool report_redeclared(struct elaborator *e, const struct word *word,
                       const struct signature *other);

/* calls.c */
/* `views` are its two operands and its result, for which `product` stands in the source. */
bool call_on_views(struct elaborator *e, const struct implementation *implementation,
                   const struct expression *product, const struct view *views);
bool check_call_overlaps(struct elaborator *e);
/* An error that points into the kernel's declaration needs the call as well. */
void note_call(struct elaborator *e, const struct expression *call);

/* preconditions.c */
/* Before the present call, once its shapes are known. */
bool elaborate_requirements(struct elaborator *e);
/* After it. */
bool check_status(struct elaborator *e);

/* tokens.c */
bool is_token_parameter(const struct parameter_syntax *p);
/* Moves the tokens from the signature's syntax to its own list. */
bool set_tokens_aside(struct elaborator *e, struct signature *signature);
/* The same for the frame's call. The caller frees the frame's `tokens`. */
bool match_tokens(struct elaborator *e, struct call *call);
/* To the op that was begun last. */
void add_token_accesses(struct elaborator *e, const struct call *call);

/* functions.c */
/* A function's declaration, with its workspace as a first parameter. */
const struct statement *with_workspace(struct elaborator *e, const struct statement *s);
/* Once the op has its arguments. */
void settle_function_call(struct elaborator *e, struct op *op);

/* arguments.c: evaluates what the caller wrote, in the caller's scope. */
bool match_arguments(struct elaborator *e, struct call *call, struct target *targets,
                     size_t target_count);
/* The same for `call_on_views`. */
bool match_views(struct elaborator *e, struct call *call,
                 const struct implementation *implementation, const struct view *operands,
                 struct target *target);

/* shapes.c */
/* The current frame's actual of that name, or NONE. */
uint32_t find_actual(const struct elaborator *e, const struct name *name);
/* Fails, quietly if the frame is tentative, because an actual is not known yet. */
bool report_not_known(struct elaborator *e, uint32_t actual);
/* Finds every dimension and shape, and checks the arguments against them. */
bool infer_shapes(struct elaborator *e);
/* Whether a parameter's default is that stride. */
bool takes_stride(const struct signature *signature, uint32_t formal, int64_t axis);
/* Whether the kernel says `repack`, and cannot take this tensor where it lies. */
bool needs_repacking(struct elaborator *e, uint32_t i);
/* Once tensors are placed: evaluates defaults, and checks values, strides and alignment. */
bool settle_values(struct elaborator *e);

/* launches.c */
/* Checks and takes in the launch settings that do not depend on a call. */
bool read_launch_settings(struct elaborator *e, struct signature *signature);
/* Checks the asserts, and evaluates the grid; `*launch` is NONE without one. */
bool evaluate_launch(struct elaborator *e, uint32_t *launch);

#endif
