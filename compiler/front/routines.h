/* NumPy's routines, such as `concatenate`, `var` and `sort`: the built-in functions whose arguments
 * may be given by position or by name. Most only make terms, and so fuse with what is around them.
 * The others call kernels of the prelude.
 *
 * To add one, give it a row in the table at the end of one of the routine_*.c files. */
#ifndef GKC_ROUTINES_H
#define GKC_ROUTINES_H

#include "compiler/front/evaluate.h"
#include "compiler/front/targets.h"

enum { MOST_ROUTINE_PARAMETERS = 6 };

struct routine_call {
    struct elaborator *e;
    struct ir_builder *ir;
    const struct routine *routine;
    const struct location *at;
    /* By parameter. One that is left out, or is None, is NULL. */
    const struct expression *arguments[MOST_ROUTINE_PARAMETERS];
    unsigned nones;        /* a bit for each that is None */
    struct target *target; /* that the result is assigned to, or NULL */
    struct array *second;  /* where the second result goes, if it gives a pair */
};

struct routine {
    const char *name;
    /* NumPy's names, with a space between them. Those after a `*` cannot be given by position. */
    const char *parameters;
    unsigned required;
    bool (*call)(struct routine_call *c, struct array *result);
    int variant; /* tells apart the routines that share a function */
    bool gives_pair;
};

/* Each ends with a row that has no name. */
extern const struct routine creation_routines[], joining_routines[], rearranging_routines[],
    sorting_routines[], statistics_routines[];

/* routines.c */
const struct routine *routine_named(const char *name);
void suggest_routines(struct suggestion *suggestion);
bool is_routine_call(struct elaborator *e, const struct expression *x);
/* If there is a `target`, the routine may write straight to it, which sets its `is_written`. */
bool call_routine(struct elaborator *e, const struct expression *x, struct target *target,
                  struct array *result);
/* These are for the routines with two results. `target` is for the first. The last takes an index,
 * as in `f(x)[1]`. */
bool is_pair_call(struct elaborator *e, const struct expression *x);
bool evaluate_pair(struct elaborator *e, const struct expression *x, struct target *target,
                   struct array results[2]);
bool choose_from_pair(struct elaborator *e, const struct expression *x, struct target *target,
                      struct array *result);

/* routine_arguments.c. Where `x` is NULL, the `read_` functions leave the default alone. */
/* The integers are given one by one from `first`, or as one list. */
bool evaluate_integers(struct elaborator *e, const struct expression *first, bool is_shape,
                       struct shape *integers);
/* The same for one argument, which is an integer or a list. */
bool read_integers(struct elaborator *e, const struct expression *x, struct shape *integers);
/* Its lengths may vary, and are not negative. */
bool read_shape(struct elaborator *e, const struct expression *x, struct shape *shape);
/* Gives one such length, as a scalar expression. */
bool read_length(struct elaborator *e, const struct expression *x, uint32_t *length);
/* A constant that is small enough to be added to any length. */
bool read_offset(struct elaborator *e, const struct expression *x, int64_t *offset);
/* Gives a bit for each axis. */
bool read_axes(struct elaborator *e, const struct expression *x, uint32_t rank, unsigned *axes);
bool read_axis(struct routine_call *c, const struct expression *x, uint32_t rank, int64_t *axis);
/* For the parameter `axis` at that position. None flattens the array, as does leaving it out if
 * `*axis` is NO_AXIS. */
#define NO_AXIS INT64_MIN
bool read_axis_or_flatten(struct routine_call *c, unsigned position, struct array *array,
                          int64_t *axis);
bool read_type(struct elaborator *e, const struct expression *x, gkrt_type *type);
bool read_flag(struct elaborator *e, const struct expression *x, bool *flag);
/* Gives the string's index in `choices`, which end with NULL. */
bool read_choice(struct elaborator *e, const struct expression *x, const char *const *choices,
                 int *choice);
/* As NumPy's `asarray`: it may be a number or a list too. It has a term, and a firm type. */
bool read_tensor(struct elaborator *e, const struct expression *x, struct array *array);
/* An index term for an integer, which may be a number or a tensor without axes. */
bool read_index_term(struct elaborator *e, const struct expression *x, const struct term **term);
bool require_rank(struct routine_call *c, const struct array *array, uint32_t least, uint32_t most);
bool require_real(struct routine_call *c, const struct array *array);

/* routine_creation.c */
struct array constant_array(struct ir_builder *ir, const struct location *location, gkrt_type type,
                            const struct shape *shape, int64_t value);
/* The ends have no axes, and the type that the result is computed in. */
bool space_evenly(struct ir_builder *ir, const struct location *at, struct array start,
                  struct array stop, uint32_t count, bool has_stop, struct array *result);

/* routine_joining.c. The first changes the parts, and `target` is as for `call_routine`. */
bool concatenate_arrays(struct elaborator *e, const struct location *at, struct array *parts,
                        size_t count, uint32_t axis, struct target *target, struct array *result);
bool stack_list(struct elaborator *e, const struct expression *list, struct array *result);

/* routine_rearranging.c */
/* Takes `length` elements along the axis, from `first` on. */
bool slice_axis(struct ir_builder *ir, struct array *array, uint32_t axis, int64_t first,
                uint32_t length);
/* The same as `set_length`, with a text that names the call. */
void set_axis_length(struct ir_builder *ir, const struct location *at, struct shape *shape,
                     uint32_t axis, uint32_t length);

/* routine_kernels.c */
/* A call of a kernel, a function or a def of the prelude. Zero it, and set the first four. */
struct kernel_call {
    struct elaborator *e;
    const struct location *at;
    const char *file, *name;
    struct operand {
        const struct expression *syntax; /* that the graph wrote; or else one of the following */
        struct view view;
        struct value number;
        bool is_view;
    } operands[8];
    size_t count;
};
/* These add its next argument. The first stores the array, unless it lies densely in memory. */
bool pass_array(struct kernel_call *k, struct array array);
void pass_view(struct kernel_call *k, const struct view *view);
void pass_number(struct kernel_call *k, struct value number);
void pass_syntax(struct kernel_call *k, const struct expression *x);
/* Passes the numbers of elements before the axis, along it and after it. */
void pass_axis(struct kernel_call *k, const struct shape *shape, uint32_t axis);
bool call_for_effect(struct kernel_call *k);
/* `target` is as for `call_routine`. */
bool call_for_result(struct kernel_call *k, struct target *target, gkrt_type type,
                     const struct shape *shape, struct array *result);
/* Whether a result can be written straight to the target, which may be NULL. */
bool can_write_directly(struct elaborator *e, const struct target *target, gkrt_type type,
                        const struct shape *shape);

/* scatters.c */
/* For an assignment whose target has a tensor among its indices. */
bool assign_through_tensor(struct elaborator *e, const struct statement *s);
bool call_add_at(struct elaborator *e, const struct expression *call);
/* The sum of the f64 or i64 values of each group. `groups` is i32, and -1 leaves one out. */
bool sum_by_group(struct elaborator *e, const struct location *at, struct array groups,
                  struct array values, const struct shape *length, struct array *sums);

#endif
