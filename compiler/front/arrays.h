/* Array expressions. One is evaluated to a tree that says how to compute an element; ops are made
 * only when it is assigned or reduced, or must lie in memory. */
#ifndef GKC_ARRAYS_H
#define GKC_ARRAYS_H

#include "compiler/front/elaborator.h"

struct term {
    struct node node; /* without its inputs and its operand */
    const struct term *inputs[3];
    const struct view *view;
    /* Of an integer power whose exponent may be negative. Only if the power is still an integer
     * when it is stored is that checked. */
    const struct location *unchecked_exponent;
    /* Of a power of integer numbers, or of more arithmetic on one. It must not wrap. */
    const struct location *unchecked_range;
    uint32_t size;        /* of its tree */
    bool may_be_fraction; /* an integer that holds a power of numbers, such as `2 ** s` */
};

struct array {
    struct shape shape;
    gkrt_type type; /* its term has the working type */
    enum strength strength;
    const struct term *term; /* NULL for `number` */
    struct value number;
    bool is_literal; /* the number is part of the generated code, and no argument */
    const struct location *location;
    bool is_of_numbers; /* it has no tensor in it, though it may take a kernel */
    bool is_widened;    /* by a scalar */
    gkrt_type own_type; /* if so: the type that its tensors give it */
};

static inline void note_pending_read(struct elaborator *e, const struct view *view,
                                     const struct location *location)
{
    PUSH(e->pending, (struct pending_read){*view, location, e->open_expressions});
}

static inline struct typed type_of_array(const struct array *array)
{
    return (struct typed){array->type, array->strength};
}

/* The type that a new name for it gets. */
static inline gkrt_type named_type(const struct array *array)
{
    return array->is_widened && !gk_is_integral(array->type) ? array->own_type : array->type;
}

/* arrays.c */
bool names_array_function(const char *name);
bool evaluate_array(struct elaborator *e, const struct expression *x, struct array *array);
struct array array_of_view(struct elaborator *e, const struct view *view,
                           const struct location *location);
/* Its inputs are the first of `a`, `b` and `c` that are not NULL. */
struct term *new_term(struct elaborator *e, struct node node, const struct term *a,
                      const struct term *b, const struct term *c);
const struct term *constant_term(struct elaborator *e, gkrt_type type, struct gk_number number);
/* For a call of a function that has only numbers. */
bool fold_elementwise(struct elaborator *e, const struct expression *call, struct value *value);
/* Computes it into a new temporary, which it then stands for. A half is not rounded. */
bool put_in_memory(struct elaborator *e, struct array *array, struct view *view);
/* The same as another type, which has its working type. */
bool store_anew(struct elaborator *e, struct array *array, gkrt_type type, struct view *view);
/* Adds the op that stores a term over a space, some of whose axes it may reduce. */
void emit_store(struct elaborator *e, const struct view *to, struct index_map map,
                const struct term *term, const struct shape *space, unsigned reduced,
                const struct location *location);

/* promotion.c */
struct array array_of_number(struct value number, const struct location *location);
struct array array_of_literal(int64_t integer, const struct location *location);
/* Gives a number its term: of that type, which must hold it, or of its own. */
bool adopt_type(struct elaborator *e, struct array *array, gkrt_type type);
bool settle_number(struct elaborator *e, struct array *array);
/* If it is a number, by a function of quotients.c. */
bool read_quotient(struct elaborator *e, struct array *array,
                   bool (*take)(struct elaborator *e, struct value *value));
/* As `T(x)`. A number stays one if it can; the second always gives it a term. */
bool cast_operand(struct elaborator *e, struct array *array, gkrt_type type);
bool cast_array(struct elaborator *e, struct array *array, gkrt_type type);
/* The same where the type was promoted to, so that a half keeps its f32 precision. */
bool promote_array(struct elaborator *e, struct array *array, gkrt_type type);
/* The same for an operand of an operation that is computed in that type. */
bool promote_operand(struct elaborator *e, enum operation operation, struct array *array,
                     gkrt_type type);
/* As is_rounded_to. */
bool is_array_rounded_to(const struct array *array, gkrt_type type);
/* A float that a scalar has widened goes back to the type of its tensors. */
bool narrow_array(struct elaborator *e, struct array *array);
gkrt_type common_array_type(const struct array *arrays, size_t count);

/* comparisons.c */
bool prepare_comparison(struct elaborator *e, enum operation operation, struct array *operands);
/* Whether they are a u64 and a signed integer, which no type holds both of. */
bool has_mixed_signs(const struct array *operands);
bool compare_mixed_signs(struct elaborator *e, const struct location *location,
                         enum operation operation, struct array *operands);

/* powers.c */
bool prepare_power(struct elaborator *e, struct array *operands, bool *may_be_negative);
/* As in NumPy, the usual constant powers are exact. */
enum operation simplify_power(struct array *operands);
const struct term *integer_power(struct elaborator *e, const struct array *operands,
                                 bool may_be_negative);
/* For a term that is about to be stored over a space. */
void check_exponents(struct elaborator *e, const struct term *term, const struct shape *space);
void check_powers_fit(struct elaborator *e, const struct term *term);
/* After an operation: if the array is an integer that holds a power of numbers, it must not wrap.
 */
void forbid_wrapping(struct elaborator *e, struct array *array);
/* Whether a node's result may be a fraction if an input may. */
bool passes_fractions(const struct node *node);
/* The first computes a term in f64 from its powers on; the second leaves it an integer for good. */
const struct term *keep_fractions(struct elaborator *e, const struct term *term);
const struct term *drop_fractions(struct elaborator *e, const struct term *term);

/* arithmetic.c */
/* These leave their result in `operands[0]`. */
bool apply_to_arrays(struct elaborator *e, const struct location *location,
                     enum operation operation, struct array *operands);
bool choose_elements(struct elaborator *e, const struct location *location,
                     struct array operands[3]);
bool evaluate_operator(struct elaborator *e, const struct expression *x, struct array *array);

/* elementwise.c */
bool names_elementwise(const char *name);
enum typing typing_of_function(const char *name);
void suggest_elementwise(struct suggestion *suggestion);
typedef bool array_evaluator(struct elaborator *e, const struct expression *x, struct array *array);
bool call_elementwise(struct elaborator *e, const struct expression *call,
                      array_evaluator *evaluate_operand, struct array *array);

/* reshaping.c */
/* Counted from the end; 1 beyond the first. */
int64_t extent_from_end(const struct shape *shape, uint32_t k);
/* As `reroute`. */
bool route_array(struct elaborator *e, struct array *array, const struct index_map *route,
                 const struct shape *shape);
/* Widens `shape` to fit the array. */
bool widen_shape(struct elaborator *e, const struct location *location, struct shape *shape,
                 const struct array *array);
bool broadcasts_to(const struct shape *from, const struct shape *to);
bool broadcast_array(struct elaborator *e, struct array *array, const struct shape *shape);
bool check_array_shape(struct elaborator *e, const struct location *location,
                       const struct shape *shape);
/* Integers, given one by one from `first` or as one list. */
bool evaluate_integers(struct elaborator *e, const struct expression *first,
                       struct shape *integers);
/* Also takes one that counts from the end, and refuses one whose bit in `seen` is set. */
bool take_axis(struct elaborator *e, const struct location *location, uint32_t rank, int64_t *axis,
               unsigned *seen);
bool call_copy(struct elaborator *e, const struct expression *call, struct array *array);
bool call_transpose(struct elaborator *e, const struct expression *call, struct array *array);
bool call_reshape(struct elaborator *e, const struct expression *call, struct array *array);
bool call_broadcast_to(struct elaborator *e, const struct expression *call, struct array *array);
bool call_arange(struct elaborator *e, const struct expression *call, struct array *array);

/* preconditions.c. These add a check that fails the run unless every element is true, or is an
 * index into an axis of that length. */
bool require_all(struct elaborator *e, struct array holds, const struct location *location,
                 const char *message);
bool require_index(struct elaborator *e, const struct array *index, int64_t extent,
                   const struct location *location);

/* indexing.c */
bool is_plain_index(struct elaborator *e, const struct expression *item);
bool index_array(struct elaborator *e, const struct expression *x, struct array *array);

/* reductions.c, einsum.c */
bool call_reduction(struct elaborator *e, const struct expression *call, struct array *array);
/* Over the axes with a bit in `axes`, which are left with length 1. */
bool reduce_array(struct elaborator *e, struct array *array, enum operation combine, unsigned axes,
                  const char *name);
bool drop_reduced_axes(struct elaborator *e, struct array *array, unsigned axes);
bool is_product(struct elaborator *e, const struct expression *x);
/* If there is a `target`, a kernel may write straight to it, which sets its `is_written`. */
bool evaluate_product(struct elaborator *e, const struct expression *x, struct target *target,
                      struct array *array);
bool call_einsum(struct elaborator *e, const struct expression *call, struct array *array);

#endif
