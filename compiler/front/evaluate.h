/* Evaluates an expression of the syntax tree to a value, a view or an array. */
#ifndef GKC_EVALUATE_H
#define GKC_EVALUATE_H

#include "compiler/front/arrays.h"
#include "compiler/front/elaborator.h"

struct target;

/* numbers.c */
bool evaluate(struct elaborator *e, const struct expression *x, struct value *value);
bool evaluate_number(struct elaborator *e, const struct expression *x, struct value *value);
bool evaluate_whole(struct elaborator *e, const struct expression *x, struct value *value);
bool evaluate_truth(struct elaborator *e, const struct expression *x, struct value *value);
/* These four need the value at compile time. */
bool evaluate_constant(struct elaborator *e, const struct expression *x, struct value *value);
bool evaluate_integer(struct elaborator *e, const struct expression *x, int64_t *integer);
bool evaluate_condition(struct elaborator *e, const struct expression *x, bool *holds);
bool evaluate_string(struct elaborator *e, const struct expression *x, const char **string);
/* Judges without evaluating, since the side of a conditional that is not taken may be faulty. */
bool is_float(struct elaborator *e, const struct expression *x);
/* For a unary or a binary expression. `!`, `&&` and `||` give the operations on bits. */
enum operation operation_of(const struct expression *x);
bool report_tensor_for_number(struct elaborator *e, const struct expression *x);
extern const char *const builtin_constants[];

/* strings.c, builtins.c */
/* The same as `evaluate_string`, but gives a value. */
bool evaluate_text(struct elaborator *e, const struct expression *x, struct value *value);
bool evaluate_template(struct elaborator *e, const struct expression *x, struct value *value);
bool evaluate_builtin(struct elaborator *e, const struct expression *call, struct value *value);

/* views.c */
bool evaluate_view(struct elaborator *e, const struct expression *x, struct view *view);
/* `view` is what `x` evaluated to. */
bool require_no_reshaping_copy(struct elaborator *e, const struct expression *x,
                               const struct view *view);
/* Evaluates an index or an end of a slice, and counts it from the start of its axis. */
bool evaluate_bound(struct elaborator *e, const struct expression *x, int64_t extent, bool is_index,
                    struct value *result);
/* Narrows one of the buffer's axes by an index or a slice, whose step it ignores. */
bool narrow_axis(struct elaborator *e, const struct expression *x, struct view *view, uint8_t axis);
bool check_index_count(struct elaborator *e, const struct expression *x, uint32_t rank,
                       size_t count);

bool check_dynamic_terms(struct ir_builder *ir, const struct location *location,
                         const struct view *view);

/* varying_axes.c */
/* Sets one axis. A constant may be negative. */
bool evaluate_extent(struct elaborator *e, const struct expression *x, struct shape *shape,
                     uint32_t axis);
/* These do what `narrow_axis` does. The first takes the bounds that `x` gave, from the axis's
 * start, and proves them. The second is for one that varies already. */
bool narrow_between(struct elaborator *e, const struct expression *x, uint32_t first, uint32_t end,
                    struct view *view, uint8_t axis);
bool narrow_varying_axis(struct elaborator *e, const struct expression *x, struct view *view,
                         uint8_t axis);
uint32_t at_least_zero(struct ir_builder *ir, uint32_t expression);

/* open_ends.c. An open end is a slice such as `x[:-k]` where `k` is 0. */
void add_open_end(struct elaborator *e, const struct location *bound, int64_t length);
/* Two shapes must broadcast, so each vouches for the lengths of the slices within the other. */
void settle_open_ends(struct elaborator *e, const struct location *a, const struct shape *a_shape,
                      const struct location *b, const struct shape *b_shape);
/* Drops the open ends from `first` on, and refuses one that is not settled. */
bool close_open_ends(struct elaborator *e, size_t first);
bool report_minus_zero(struct elaborator *e, const struct location *bound);

/* array_expressions.c */
bool has_tensors(struct elaborator *e, const struct expression *x);
/* A mathematical function of a scalar counts too, since it may take a kernel. */
bool is_tensor_expression(struct elaborator *e, const struct expression *x);
/* Whether it is a tensor, but neither a view nor a call's result. */
bool is_computed(struct elaborator *e, const struct expression *x);
/* Whether it is a view, provided that whatever it reshapes is contiguous. */
bool may_be_view(struct elaborator *e, const struct expression *x);
/* For `a ? b : c`: whether compile time decides it. */
bool is_known_choice(struct elaborator *e, const struct expression *x);
/* Arrays may be evaluated only between these two. The second returns `ok`. */
void begin_expression(struct elaborator *e);
bool end_expression(struct elaborator *e, bool ok);
bool evaluate_array(struct elaborator *e, const struct expression *x, struct array *array);
/* The step of `evaluate_array` that handles the root of `x`. */
bool evaluate_tree(struct elaborator *e, const struct expression *x, struct array *array);
/* Computes a tensor into a new temporary, unless it turns out to be a view. */
bool compute_view(struct elaborator *e, const struct expression *x, struct view *view);
/* For a call of an elementwise function that has only numbers. */
bool fold_elementwise(struct elaborator *e, const struct expression *call, struct value *value);
void note_pending_read(struct elaborator *e, const struct view *view,
                       const struct location *location);
/* Whether an open expression has read any part of the view's buffer. */
bool is_being_read(const struct elaborator *e, const struct view *view);
/* Reports an error if the current call writes what its expression has already read. */
void protect_pending_reads(struct elaborator *e, const struct view *written);

/* array_functions.c */
bool names_array_function(const char *name);
/* Whether it calls such a function, which no kernel or type hides. */
bool is_array_call(struct elaborator *e, const struct expression *x);
/* Whether it is a call of `reshape` or `reinterpret`. */
bool is_view_function(struct elaborator *e, const struct expression *x);
void suggest_array_functions(struct suggestion *suggestion);
bool call_array_function(struct elaborator *e, const struct expression *call, struct array *array);

/* elementwise.c */
bool names_elementwise(const char *name);
enum typing typing_of_function(const char *name);
void suggest_elementwise(struct suggestion *suggestion);
typedef bool array_evaluator(struct elaborator *e, const struct expression *x, struct array *array);
bool call_elementwise(struct elaborator *e, const struct expression *call,
                      array_evaluator *evaluate_operand, struct array *array);

/* indexing.c */
/* Whether a view can express this item of an index. */
bool is_plain_index(struct elaborator *e, const struct expression *item);
bool is_none(struct elaborator *e, const struct expression *x);
/* The first item of an index that is a tensor, or NULL. */
const struct expression *find_tensor_index(struct elaborator *e, const struct expression *x);
/* Checks an index into that axis during the run, and makes it an i64 that counts from the start. */
bool bound_index(struct elaborator *e, struct array *index, const struct shape *shape,
                 uint32_t axis);
/* In these two, `given` is the value of that first tensor, or NULL if it has yet to be evaluated.
 * The second applies the items of `x` to another view. */
bool index_array(struct elaborator *e, const struct expression *x, const struct array *given,
                 struct array *array);
bool apply_indices(struct elaborator *e, const struct expression *x, const struct view *view,
                   const struct array *given, struct array *array);

/* einsum.c */
bool is_product(struct elaborator *e, const struct expression *x);
/* If there is a `target`, a kernel may write straight to it, which sets its `is_written`. */
bool evaluate_product(struct elaborator *e, const struct expression *x, struct target *target,
                      struct array *array);

/* calls.c. A kernel call is a call of a kernel, a function or a def. */
bool is_kernel_call(struct elaborator *e, const struct expression *x);
/* Whether it calls the built-in function of that name, which no kernel hides. */
bool is_builtin_call(struct elaborator *e, const struct expression *x, const char *name);
bool call_kernel(struct elaborator *e, const struct expression *call, struct target *targets,
                 size_t target_count);

#endif
