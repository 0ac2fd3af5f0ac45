/* Arrays with NumPy's rules for types and broadcasting. This needs no syntax tree.
 *
 * An array is lazy: it holds a tree of terms that says how to compute one element. Ops are made
 * only when it is stored or reduced, or must lie in memory. Terms live in the builder's scratch
 * pool. */
#ifndef GKC_ARRAYS_H
#define GKC_ARRAYS_H

#include "compiler/front/values.h"

struct term {
    struct node node; /* without its inputs and its operand */
    const struct term *inputs[3];
    const struct view *view; /* that it loads from, or NULL */
    /* Set on an integer power whose exponent may be negative. That is checked only if the power is
     * still an integer when it is stored. */
    const struct location *unchecked_exponent;
    /* Set on a power of integer numbers, and on further arithmetic with one. It must not wrap. */
    const struct location *unchecked_range;
    uint32_t size;        /* of its tree */
    bool may_be_fraction; /* it is an integer that holds a power of numbers, such as `2 ** s` */
};

/* A larger tree is computed in steps, which bounds the size of a kernel. */
enum { LARGEST_TERM = 160 };

struct array {
    struct shape shape;
    gkrt_type type; /* its term has the working type */
    enum strength strength;
    const struct term *term; /* NULL while it is only `number` */
    struct value number;
    bool is_literal; /* the number goes into the generated code, and is not an argument */
    const struct location *location;
    bool is_of_numbers; /* it has no tensor in it, though it may take a kernel */
    bool is_widened;    /* a scalar has made its type wider than that of its tensors */
    gkrt_type own_type; /* if so, the type of its tensors */
};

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
struct array array_of_size(struct ir_builder *ir, uint32_t expression,
                           const struct location *location);
struct array array_of_view(struct ir_builder *ir, const struct view *view,
                           const struct location *location);
/* The view whose elements the array is, in their order; or NULL. */
const struct view *view_of_array(const struct ir_builder *ir, const struct array *array);
/* Its inputs are the first of `a`, `b` and `c` that are not NULL. */
struct term *new_term(struct ir_builder *ir, struct node node, const struct term *a,
                      const struct term *b, const struct term *c);
const struct term *constant_term(struct ir_builder *ir, gkrt_type type, struct gk_number number);
/* Adds the op that stores a term over a space. `reduced` has a bit for each reduced axis. */
void emit_store(struct ir_builder *ir, const struct view *to, struct index_map map,
                const struct term *term, const struct shape *space, unsigned reduced,
                const struct location *location);
/* `to` must be a load of the same shape. If the value reads what it writes, a temporary is used. */
bool store_array(struct ir_builder *ir, struct array *value, const struct array *to,
                 const struct location *location);
/* Computes the array into a new temporary, which it then stands for. A half is not rounded. */
bool put_in_memory(struct ir_builder *ir, struct array *array, struct view *view);
/* The same with a temporary of the given type, whose working type must be the array's. */
bool store_anew(struct ir_builder *ir, struct array *array, gkrt_type type, struct view *view);
/* These add a check that fails the run unless every element is true, or is an index into an axis
 * of that length. */
bool require_all(struct ir_builder *ir, struct array holds, const struct location *location,
                 const char *message);
bool require_index(struct ir_builder *ir, const struct array *index, uint32_t length,
                   const struct location *location);

/* array_promotion.c */
struct array array_of_number(struct value number, const struct location *location);
struct array array_of_literal(int64_t integer, const struct location *location);
/* These give a number its term: of that type, which must hold it, or of its own type. */
bool adopt_type(struct ir_builder *ir, struct array *array, gkrt_type type);
bool settle_number(struct ir_builder *ir, struct array *array);
/* If it is a quotient of numbers, chooses its reading with a function of value_quotients.c. */
bool read_quotient(struct ir_builder *ir, struct array *array,
                   bool (*take)(struct ir_builder *ir, struct value *value));
/* These do what `T(x)` does. With the first, a number stays a number if it can. */
bool cast_operand(struct ir_builder *ir, struct array *array, gkrt_type type);
bool cast_array(struct ir_builder *ir, struct array *array, gkrt_type type);
/* Converts to a type that promotion chose. Unlike a cast, it lets a half keep f32 precision. */
bool promote_array(struct ir_builder *ir, struct array *array, gkrt_type type);
/* The same for an operand of an operation that is computed in that type. */
bool promote_operand(struct ir_builder *ir, enum operation operation, struct array *array,
                     gkrt_type type);
/* See `is_rounded_to`. */
bool is_array_rounded_to(const struct array *array, gkrt_type type);
/* Takes a float that a scalar has widened back to the type of its tensors. */
bool narrow_array(struct ir_builder *ir, struct array *array);
gkrt_type common_array_type(const struct array *arrays, size_t count);

/* index_functions.c */
bool is_function_of_index(const struct ir_builder *ir, const struct value *value);
/* Adds the op that puts such a value in a new temporary. */
bool compute_function_of_index(struct ir_builder *ir, const struct value *value, gkrt_type type,
                               const struct location *at, struct view *view);

/* array_arithmetic.c. The first two leave their result in `operands[0]`. */
bool apply_to_arrays(struct ir_builder *ir, const struct location *location,
                     enum operation operation, struct array *operands);
bool choose_elements(struct ir_builder *ir, const struct location *location,
                     struct array operands[3]);
bool combine_arrays(struct ir_builder *ir, const struct location *location,
                    enum operation operation, struct array a, struct array b, struct array *result);
/* Makes it `array != 0`. */
bool test_elements(struct ir_builder *ir, struct array *array);

/* array_comparisons.c */
bool prepare_comparison(struct ir_builder *ir, enum operation operation, struct array *operands);
/* Whether they are a u64 and a signed integer. No type holds both. */
bool has_mixed_signs(const struct array *operands);
bool compare_mixed_signs(struct ir_builder *ir, const struct location *location,
                         enum operation operation, struct array *operands);

/* array_powers.c */
bool prepare_power(struct ir_builder *ir, struct array *operands, bool *may_be_negative);
/* As in NumPy, the powers 2 and 0.5 become a product and a square root. */
enum operation simplify_power(struct array *operands);
const struct term *integer_power(struct ir_builder *ir, const struct array *operands,
                                 bool may_be_negative);
/* Adds the checks that a term's powers need, before it is stored over a space. */
void check_powers(struct ir_builder *ir, const struct term *term, const struct shape *space);
/* Called after each operation. Marks an integer that holds a power of numbers for checking. */
void forbid_wrapping(struct ir_builder *ir, struct array *array);
/* Whether a node's result may be a fraction if an input may. */
bool passes_fractions(const struct node *node);
/* The first computes a term in f64 from its powers on. The second leaves it an integer for good. */
const struct term *keep_fractions(struct ir_builder *ir, const struct term *term);
const struct term *drop_fractions(struct ir_builder *ir, const struct term *term);

/* array_reshaping.c */
/* The extent of the axis that is `k` before the last; 1 if there is no such axis. */
int64_t extent_from_end(const struct shape *shape, uint32_t k);
bool check_array_shape(struct ir_builder *ir, const struct location *location,
                       const struct shape *shape);
/* Gives the array a new shape. `route` maps each new index to an old row-major offset. */
bool route_array(struct ir_builder *ir, struct array *array, const struct index_map *route,
                 const struct shape *shape);
/* Makes `shape` what it and the array's shape broadcast to. */
bool widen_shape(struct ir_builder *ir, const struct location *location, struct shape *shape,
                 const struct array *array);
/* If both axes vary and may match, the array's takes the other's length. */
void adopt_length(struct ir_builder *ir, struct array *array, uint32_t axis,
                  const struct shape *shape, uint32_t other);
bool broadcasts_to(const struct ir_builder *ir, const struct shape *from, const struct shape *to);
bool broadcast_array(struct ir_builder *ir, struct array *array, const struct shape *shape);
/* Checks an axis, which may count from the end. Refuses one whose bit in `seen` is set. */
bool take_axis(struct ir_builder *ir, const struct location *location, uint32_t rank, int64_t *axis,
               unsigned *seen);
/* These are NumPy's functions. Their integer arguments are passed as the extents of a shape. */
bool transpose_array(struct ir_builder *ir, const struct location *location, struct array *array,
                     struct shape order);
bool reshape_array(struct ir_builder *ir, const struct location *location, struct array *array,
                   struct shape shape);
bool reinterpret_array(struct ir_builder *ir, const struct location *location, struct array *array,
                       gkrt_type type);
bool broadcast_array_to(struct ir_builder *ir, const struct location *location, struct array *array,
                        struct shape shape);
bool arange_array(struct ir_builder *ir, const struct location *location, struct array *array,
                  struct shape given);
/* Counts along the shape's only axis, from `first` or else from 0. */
bool count_along(struct ir_builder *ir, const struct location *location, struct array *array,
                 struct shape shape, const struct value *first, int64_t step);

/* array_reindexing.c. An index term is an i64 that is computed at each point of a shape. */
/* The point's own index along one axis, plus `offset`. */
const struct term *axis_term(struct ir_builder *ir, const struct shape *shape, uint32_t axis,
                             int64_t offset);
/* The value of a scalar expression. */
const struct term *size_term(struct ir_builder *ir, uint32_t expression);
const struct term *integer_term(struct ir_builder *ir, int64_t integer);
const struct term *combine_indices(struct ir_builder *ir, enum operation operation,
                                   const struct term *a, const struct term *b);
const struct term *where_term(struct ir_builder *ir, const struct term *test, const struct term *a,
                              const struct term *b);
bool depends_on_axis(const struct term *term, uint32_t axis);
/* Gives the array a new shape. `indices` has an index term over it for each of the old axes, and
 * they say which element each point takes. They must be in range, since nothing checks them. */
bool reindex_array(struct ir_builder *ir, struct array *array, const struct shape *shape,
                   const struct term *const *indices);
/* The same if only one axis changes. */
bool reindex_axis(struct ir_builder *ir, struct array *array, const struct shape *shape,
                  uint32_t axis, const struct term *index);
/* Adds an axis of length 1. */
bool insert_axis(struct ir_builder *ir, struct array *array, uint32_t axis);
bool flatten_array(struct ir_builder *ir, struct array *array);

/* array_reductions.c. `axes` has a bit for each axis that is reduced. */
enum reduction { SUM, PROD, MEAN, AMIN, AMAX, ARGMIN, ARGMAX, ANY_OF, ALL_OF };
extern const char *const reduction_names[];
bool apply_reduction(struct ir_builder *ir, const struct location *location, enum reduction kind,
                     unsigned axes, bool keeps_axes, struct array *array);
/* Combines the elements with one operation, and leaves those axes with length 1. */
bool reduce_array(struct ir_builder *ir, struct array *array, enum operation operation,
                  unsigned axes, const char *name);
bool drop_reduced_axes(struct ir_builder *ir, struct array *array, unsigned axes);

#endif
