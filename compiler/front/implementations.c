/* Finds a kernel for a contraction of two operands, and calls it on them where they lie. Letters of
 * the result that a graph's own kernel has no room for are looped over. */
#include "compiler/front/call.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/products.h"

enum { RESULT = 2, TENSORS = 3, MOST_CALLS = 4096 };

static bool find_tensors(const struct signature *signature, struct implementation *made)
{
    const struct kernel *kernel = signature->kernel;
    uint32_t inputs = 0, results = 0;
    bool is_plain = !signature->tokens.first;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const struct formal *formal = &signature->formals[i];
        enum parameter_mode mode = kernel->parameters[i].mode;
        if (mode == MODE_IN)
            made->formals[inputs++ > 0] = i;
        if (mode == MODE_OUT)
            made->formals[RESULT] = i;
        results += mode == MODE_OUT;
        is_plain &= mode != MODE_INOUT &&
                    (mode != MODE_VALUE || formal->dimension || formal->syntax->value);
    }
    return is_plain && inputs == 2 && results == 1;
}

bool read_implements(struct elaborator *e, struct signature *signature, const struct clause *clause)
{
    const struct expression *first = clause->values.first;
    const char *text;
    if (!first || clause->label.name)
        return ERROR(e, &clause->location, "write 'implements \"ik,kj->ij\";'");
    struct implementation made = {signature, .flags = first->next};
    struct contraction c = {.location = &first->location, .count = 2};
    if (!find_tensors(signature, &made))
        return ERROR(e, &clause->location,
                     "for this, '%s' needs two 'in' tensors, one 'out', and no other argument",
                     signature->kernel->name);
    if (!evaluate_string(e, first, &text) || !read_letters(e, &c, text))
        return false;
    for (int i = 0; i < TENSORS; i++) {
        const struct parameter_syntax *p = signature->formals[made.formals[i]].syntax;
        made.letters[i] = i == RESULT ? c.output : c.inputs[i];
        if (p->shape.kind != SHAPE_LISTED || p->shape.extents.count != strlen(made.letters[i].at))
            return ERROR(e, &first->location, "'%s' needs a shape with the axes '%s'",
                         p->name.name->text, made.letters[i].at);
    }
    for (const struct expression *x = made.flags; x; x = x->next) {
        uint32_t i = x->kind == EXPR_NAME ? find_formal(signature, x->word.name) : NONE;
        const struct kernel_parameter *all = signature->kernel->parameters;
        if (i >= signature->kernel->parameter_count || all[i].mode != MODE_VALUE ||
            all[i].type != GKRT_BOOL)
            return ERROR(e, &x->location, "expected a bool parameter, to be passed as true");
    }
    POOL_PUSH(e->pool, e->implementations, made);
    return true;
}

/* An operand or the result, as it lies in memory or would in a new temporary. */
struct factor {
    struct letters letters;
    struct view view;
    bool has_view;
    struct shape shape;
    uint64_t strides[GKRT_MAX_RANK]; /* their fingerprints */
};

struct search {
    struct elaborator *e;
    struct contraction *c;
    gkrt_type type;
    bool wants_standard; /* it looks in std/blas.gk, and not among what the graph declares */
    struct factor factors[TENSORS];
    struct letters fixed; /* the result's letters whose lengths do not vary */
    size_t loops;         /* how many of those are looped over */
    const struct implementation *found;
    bool swaps;
};

static struct factor dense_factor(struct letters letters, const struct shape *shape)
{
    struct factor factor = {.letters = letters, .shape = *shape};
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        factor.strides[axis] = fingerprint_of_count(shape, axis + 1);
    return factor;
}

/* A view, perhaps transposed, is used where it lies, with its letters rearranged. */
static struct factor factor_of(const struct search *s, struct letters letters,
                               const struct array *array)
{
    const struct term *term = array->term;
    struct factor dense = dense_factor(letters, &array->shape), own = {.has_view = true};
    if (!term->view || is_gather(&term->node) || term->node.bits != s->type ||
        term->node.map.offset || term->node.map.start || term->view->rank != array->shape.rank)
        return dense;
    struct shape shape = view_shape(term->view);
    struct index_map map = view_map(s->e->ir, term->view);
    own.view = *term->view;
    own.shape = shape;
    if (map.array != term->node.map.array)
        return dense;
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        int64_t extent = array->shape.extents[axis];
        uint32_t k = 0;
        while (k < shape.rank && (own.letters.at[k] || !same_axis(&shape, k, &array->shape, axis) ||
                                  (extent > 1 && map.steps[k] != term->node.map.steps[axis])))
            k++;
        if (k == shape.rank)
            return dense;
        own.letters.at[k] = letters.at[axis];
        own.strides[k] = fingerprint_of_step(&map, k);
    }
    return own;
}

/* Where the letter stands among those that are looped over, or NULL. */
static const char *find_loop(const struct search *s, char letter)
{
    return memchr(s->fixed.at, letter, s->loops);
}

/* A call sees neither an axis that is looped over nor one that is broadcast. */
static bool is_passed(const struct search *s, const struct factor *factor, size_t axis)
{
    char letter = factor->letters.at[axis];
    return !find_loop(s, letter) && factor->shape.extents[axis] == extent_of(s->c, letter);
}

/* The kernel's letter for each of the contraction's, and the other way round. */
struct renaming {
    char to[UINT8_MAX + 1], from[UINT8_MAX + 1];
};

static bool takes_type(const struct implementation *implementation, int role, gkrt_type type)
{
    const struct signature *signature = implementation->signature;
    uint32_t i = implementation->formals[role], generic = signature->formals[i].type_parameter;
    return generic == NONE ? signature->kernel->parameters[i].type == type
                           : allows_type(signature->syntax, generic, type);
}

static bool is_standard(const struct implementation *implementation)
{
    return strcmp(implementation->signature->syntax->location.source->label, "std/blas.gk") == 0;
}

static bool is_private(const struct implementation *implementation)
{
    return implementation->signature->syntax->name.name->is_private;
}

bool imports_blas(const struct elaborator *e)
{
    EACH(implementation, e->implementations)
        if (is_standard(implementation) && !is_private(implementation))
            return true;
    return false;
}

static bool is_candidate(const struct search *s, const struct implementation *implementation)
{
    return !implementation->signature->broken &&
           (s->wants_standard ? is_standard(implementation) : !is_private(implementation));
}

static bool has_own_kernel(const struct search *s)
{
    EACH(implementation, s->e->implementations)
        if (is_candidate(s, implementation) && !is_standard(implementation) &&
            takes_type(implementation, RESULT, s->type))
            return true;
    return false;
}

static bool fits(const struct search *s, int role, const struct factor *factor, struct renaming *r)
{
    const struct signature *signature = s->found->signature;
    const struct formal *formal = &signature->formals[s->found->formals[role]];
    const char *wanted = s->found->letters[role].at;
    if (!takes_type(s->found, role, s->type) ||
        (formal->align && (s->loops || (factor->has_view && !is_whole(s->e->ir, &factor->view)))))
        return false;
    size_t left = strlen(wanted);
    uint64_t dense = 1;
    for (size_t axis = strlen(factor->letters.at); axis-- > 0;) {
        if (!is_passed(s, factor, axis))
            continue;
        if (left-- == 0)
            return false;
        char *to = &r->to[(uint8_t)factor->letters.at[axis]],
             *from = &r->from[(uint8_t)wanted[left]];
        if ((*to || *from) && *to != wanted[left])
            return false;
        *to = wanted[left];
        *from = factor->letters.at[axis];
        if (factor->shape.extents[axis] > 1 && factor->strides[axis] != dense &&
            !takes_stride(signature, s->found->formals[role], (int64_t)left))
            return false;
        dense *= fingerprint_of_axis(&factor->shape, (uint32_t)axis);
    }
    return left == 0;
}

/* Tries the kernels from the last declared to the first, each with its operands in both orders. */
static bool find_kernel(struct search *s)
{
    for (size_t i = 2 * s->e->implementations.count; i-- > 0;) {
        struct renaming renaming = {0};
        s->found = &s->e->implementations.items[i / 2];
        s->swaps = i % 2 == 0;
        if (is_candidate(s, s->found) && fits(s, 0, &s->factors[s->swaps], &renaming) &&
            fits(s, 1, &s->factors[!s->swaps], &renaming) &&
            fits(s, RESULT, &s->factors[RESULT], &renaming))
            return true;
    }
    return false;
}

static int64_t count_calls(const struct search *s)
{
    int64_t calls = 1;
    for (size_t i = 0; i < s->loops; i++)
        calls *= extent_of(s->c, s->fixed.at[i]);
    return calls;
}

/* Prefers the fewest loops, and then the fewest operands that have to be copied. */
static bool search(struct search *s)
{
    const struct contraction *c = s->c;
    for (size_t i = 0, count = 0; c->output.at[i]; i++)
        if (!s->factors[RESULT].shape.lengths[i])
            s->fixed.at[count++] = c->output.at[i];
    for (; s->loops <= strlen(s->fixed.at) && count_calls(s) <= MOST_CALLS; s->loops++)
        for (unsigned copied = 0; copied < 4; copied++) {
            for (int i = 0; i < 2; i++)
                s->factors[i] = copied >> i & 1 ? dense_factor(c->inputs[i], &c->operands[i].shape)
                                                : factor_of(s, c->inputs[i], &c->operands[i]);
            if (find_kernel(s))
                return true;
        }
    return false;
}

static struct view view_for_call(const struct search *s, const struct factor *factor, int64_t call)
{
    int64_t indices[GKRT_MAX_RANK] = {0};
    for (size_t i = s->loops; i-- > 0; call /= extent_of(s->c, s->fixed.at[i]))
        indices[i] = call % extent_of(s->c, s->fixed.at[i]);
    struct view view = factor->view;
    view.rank = 0;
    for (uint32_t k = 0; k < factor->view.rank; k++) {
        uint8_t axis = factor->view.axes[k];
        const char *loop = find_loop(s, factor->letters.at[k]);
        if (is_passed(s, factor, k)) {
            view.axes[view.rank++] = axis;
            continue;
        }
        view.lo[axis] += loop && factor->shape.extents[k] > 1 ? indices[loop - s->fixed.at] : 0;
        view.hi[axis] = view.lo[axis] + 1;
    }
    return view;
}

/* Gives the view the result's shape, if it has another and can take that. */
static bool fit_to_result(const struct search *s, struct view *view)
{
    struct shape shape = view_shape(view), wanted = shape_of_letters(s->c, s->c->output);
    if (!same_shape(&shape, &wanted) && (!is_contiguous(s->e->ir, view) || view_slides(view)))
        return false;
    reshape_view(s->e->ir, view, &wanted);
    return true;
}

static bool can_write_straight_to(const struct search *given, struct target *target,
                                  const struct shape *shape)
{
    if (target->flexible)
        return true;
    struct search s = *given;
    follow_tensor(&target->view);
    struct view view = target->view;
    struct shape own = view_shape(&view);
    for (int i = 0; i < 2; i++)
        if (views_overlap(s.e->ir, &s.factors[i].view, &view))
            return false;
    if (view_type(s.e->ir, &view) != s.type || !same_shape(&own, shape) ||
        !fit_to_result(&s, &view))
        return false;
    struct array to = array_of_view(s.e->ir, &view, s.c->location);
    s.factors[RESULT] = factor_of(&s, s.c->output, &to);
    return find_kernel(&s) && s.found == given->found && s.swaps == given->swaps;
}

static bool choose_product_view(struct search *s, struct target *target, const struct shape *shape)
{
    struct factor *result = &s->factors[RESULT];
    if (!target || !can_write_straight_to(s, target, shape)) {
        result->view =
            new_temporary(s->e->ir, "(product)", &s->c->syntax->location, s->type, &result->shape);
        return true;
    }
    if (!prepare_target(s->e, target, s->type, shape, true))
        return false;
    result->view = target->view;
    result->view.tensor->untouched = false;
    return target->is_written = fit_to_result(s, &result->view);
}

static bool begins_like_result(const struct contraction *c, int i)
{
    const struct shape *shape = &c->operands[i].shape;
    return strncmp(c->inputs[i].at, c->output.at, 2) == 0 &&
           same_axis(shape, 0, &c->space, axis_of(c, c->output.at[0])) &&
           same_axis(shape, 1, &c->space, axis_of(c, c->output.at[1])) &&
           strcspn(c->inputs[i].at + 2, (char[]){c->output.at[0], c->output.at[1], 0}) ==
               shape->rank - 2;
}

/* No calls can be made for each index of an axis that varies. So where a result has more axes than
 * a batch of matrices, its first two become one. */
static bool can_join_axes(const struct contraction *c, const struct shape *shape)
{
    bool can = shape->rank > 3 && (varying_axes(shape) & ((1U << (shape->rank - 2)) - 1));
    for (int i = 0; can && i < 2; i++)
        can = begins_like_result(c, i) ||
              !strpbrk(c->inputs[i].at, (char[]){c->output.at[0], c->output.at[1], 0});
    return can;
}

static void drop_first_letter(struct letters *letters)
{
    memmove(letters->at, letters->at + 1, strlen(letters->at));
}

static bool is_transposed(const struct term *term, uint32_t last)
{
    return term->view ? term->node.map.steps[last - 1] == 1
                      : term->node.input_count > 0 && is_transposed(term->inputs[0], last);
}

static bool join_first_axes(struct search *s, struct array *array, struct letters *letters)
{
    struct ir_builder *ir = s->e->ir;
    struct shape order = {.rank = array->shape.rank}, joined = {1, .extents = {-1}};
    uint32_t last = order.rank - 1;
    for (uint32_t axis = 0; axis <= last; axis++)
        order.extents[axis] = axis + 1 < last ? axis : 2 * last - 1 - axis;
    if (last > 2 && is_transposed(array->term, last)) {
        char moved = letters->at[last];
        letters->at[last] = letters->at[last - 1];
        letters->at[last - 1] = moved;
        if (!transpose_array(ir, array->location, array, order))
            return false;
    }
    for (uint32_t axis = 2; axis <= last; axis++)
        copy_axis(&joined, joined.rank++, &array->shape, axis);
    drop_first_letter(letters);
    const struct view *view = view_of_array(ir, array);
    return ((view && is_contiguous(ir, view)) ||
            (promote_array(ir, array, s->type) &&
             store_anew(ir, array, s->type, &(struct view){0}))) &&
           reshape_array(ir, array->location, array, joined);
}

static bool call_with_joined_axes(struct search *s, const struct shape *shape, struct array *result)
{
    const struct contraction *c = s->c;
    struct contraction joined = *c;
    for (int i = 0; i < 2; i++) {
        if (!begins_like_result(c, i))
            continue;
        if (!join_first_axes(s, &joined.operands[i], &joined.inputs[i]))
            return false;
        copy_axis(&joined.space, axis_of(c, c->output.at[1]), &joined.operands[i].shape, 0);
    }
    drop_first_letter(&joined.output);
    return call_implementation(s->e, &joined, NULL, result) &&
           (!result->term || reshape_array(s->e->ir, c->location, result, *shape));
}

static bool make_calls(struct search *s, struct target *target, const struct shape *shape,
                       struct array *result)
{
    struct elaborator *e = s->e;
    struct contraction *c = s->c;
    for (int i = 0; i < 2; i++)
        if (!s->factors[i].has_view &&
            !(promote_array(e->ir, &c->operands[i], s->type) &&
              store_anew(e->ir, &c->operands[i], s->type, &s->factors[i].view)))
            return false;
    if (!choose_product_view(s, target, shape))
        return false;
    for (int64_t call = 0; call < count_calls(s); call++) {
        const struct view views[] = {view_for_call(s, &s->factors[s->swaps], call),
                                     view_for_call(s, &s->factors[!s->swaps], call),
                                     view_for_call(s, &s->factors[RESULT], call)};
        if (!call_on_views(e, s->found, c->syntax, views))
            return false;
    }
    *result = array_of_view(e->ir, &s->factors[RESULT].view, &c->syntax->location);
    return true;
}

static struct search new_search(struct elaborator *e, struct contraction *c, bool wants_standard)
{
    struct search s = {e, c, common_array_type(c->operands, c->count),
                       .wants_standard = wants_standard};
    struct shape shape = shape_of_letters(c, c->output);
    s.factors[RESULT] = dense_factor(c->output, &shape);
    return s;
}

bool call_standard_product(struct elaborator *e, struct contraction *c, struct target *target,
                           const struct shape *shape, struct array *result)
{
    struct search s = new_search(e, c, true);
    return !search(&s) || make_calls(&s, target, shape, result);
}

/* If std/blas.gk would need a loop or a copy, `multiply_matrices` arranges its call better. */
static bool takes_operands_as_they_are(const struct search *s)
{
    return s->loops == 0 && s->factors[0].has_view && s->factors[1].has_view;
}

bool call_implementation(struct elaborator *e, struct contraction *c, struct target *target,
                         struct array *result)
{
    struct search s = new_search(e, c, false);
    const struct shape shape = s.factors[RESULT].shape;
    result->term = NULL;
    /* The host would have to drive a loop whose index reached a library. */
    if (shape_uses_loop_index(e->module, &c->space) || !c->operands[0].term || !c->operands[1].term)
        return true;
    bool is_found = search(&s);
    if (is_found && is_standard(s.found))
        return !takes_operands_as_they_are(&s) || make_calls(&s, target, &shape, result);
    if ((is_found ? s.loops > 0 : has_own_kernel(&s)) && can_join_axes(c, &shape))
        return call_with_joined_axes(&s, &shape, result);
    return !is_found || make_calls(&s, target, &shape, result);
}
