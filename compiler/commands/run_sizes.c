/* Works out the scalars from the shapes of the input files, before there is an instance. */
#include <inttypes.h>

#include "compiler/commands/run.h"
#include "runtime/plan/shapes.h"

enum { SEVERAL = UINT32_MAX - 1 };

struct solver {
    const gkrt_plan *plan;
    union gk_slot *scalars;   /* by tensor */
    struct gk_number *values; /* by expression */
    const struct stored_shape *shapes, *end;
    bool *given; /* by tensor */
    uint32_t
        *unknown; /* by expression: the one scalar in it that is not given, GKP_NONE or SEVERAL */
};

#define EACH_STORED_LENGTH(stored, l, s)                                               \
    for (const struct stored_shape *stored = (s)->shapes; stored < (s)->end; stored++) \
        GK_EACH_LENGTH(l, (s)->plan, stored->buffer)

static void find_unknowns(const struct solver *s)
{
    const gkrt_plan *plan = s->plan;
    for (size_t i = 0; i < plan->expressions.count; i++) {
        const struct gkp_expression *e = &plan->expressions.at[i];
        uint32_t *own = &s->unknown[i];
        *own = e->operation == GKP_SCALAR && !s->given[e->bits] && gk_find_limit(plan, e->bits)
                   ? (uint32_t)e->bits
                   : GKP_NONE;
        for (int k = 0; k < gk_operand_count(e->operation); k++) {
            uint32_t other = s->unknown[e->operands[k]];
            *own = other == GKP_NONE || other == *own ? *own : *own == GKP_NONE ? other : SEVERAL;
        }
    }
}

static void set_integer(const struct solver *s, uint32_t scalar, int64_t value)
{
    gk_store_number(gk_integer(value), s->plan->tensors.at[scalar].type, s->scalars[scalar].bytes);
}

static int64_t length_at(const struct solver *s, const struct gkp_length *l, uint32_t scalar,
                         int64_t value)
{
    set_integer(s, scalar, value);
    gk_evaluate(s->plan, (struct valuation){s->scalars, s->values});
    struct gk_number length = s->values[l->expression];
    return length.kind == GK_INTEGER ? MAX(length.integer, 0) : 0;
}

/* Narrows `range` to the values that give the length, which is taken to rise or to fall with them.
 */
static bool narrow_to_length(const struct solver *s, const struct gkp_length *l, uint32_t scalar,
                             int64_t wanted, int64_t range[2])
{
    for (int side = 0; side < 2; side++) {
        int64_t near = range[side], far = range[!side];
        int64_t start = length_at(s, l, scalar, near);
        while (start != wanted && near != far) {
            uint64_t gap = side ? (uint64_t)near - (uint64_t)far : (uint64_t)far - (uint64_t)near;
            int64_t middle = side ? near - (int64_t)(gap / 2) : near + (int64_t)(gap / 2);
            int64_t length = length_at(s, l, scalar, middle);
            if (start < wanted ? length < wanted : length > wanted)
                near = side ? middle - 1 : middle + 1;
            else
                far = middle;
        }
        if (length_at(s, l, scalar, range[side] = near) != wanted)
            return false;
    }
    return true;
}

static bool report_no_value(const struct solver *s, const struct stored_shape *stored,
                            const struct gkp_length *l, uint32_t scalar, struct diagnostics *d)
{
    const gkrt_plan *plan = s->plan;
    const struct gkp_limit *limit = gk_find_limit(plan, scalar);
    const char *name = gk_string(plan, plan->tensors.at[scalar].name);
    int64_t wanted = stored->shape.extents[l->axis];
    bool is_between = (length_at(s, l, scalar, limit->least) < wanted) !=
                      (length_at(s, l, scalar, limit->most) < wanted);
    struct text cause = is_between ? short_text("no value of '%s' gives that", name)
                                   : short_text("'%s' must be from %" PRId64 " to %" PRId64, name,
                                                limit->least, limit->most);
    return FAIL(d, NULL, "%s has the length %" PRId64 " on axis %u, where '%s' has %s, and %s",
                stored->label, wanted, l->axis,
                gk_string(plan, plan->buffers.at[stored->buffer].name), gk_string(plan, l->name),
                cause.text);
}

/* Of several values that fit, it takes the nearest to the declared one. */
static bool solve_for(const struct solver *s, uint32_t scalar, struct diagnostics *d)
{
    const gkrt_plan *plan = s->plan;
    const struct gkp_tensor *tensor = &plan->tensors.at[scalar];
    const struct gkp_limit *limit = gk_find_limit(plan, scalar);
    const struct stored_shape *first = NULL;
    int64_t range[] = {limit->least, limit->most},
            declared = gk_load_number(tensor->type, s->scalars[scalar].bytes).integer;
    EACH_STORED_LENGTH(stored, l, s) {
        int64_t wanted = stored->shape.extents[l->axis], all[] = {limit->least, limit->most};
        if (s->unknown[l->expression] != scalar)
            continue;
        if (!narrow_to_length(s, l, scalar, wanted, all))
            return report_no_value(s, stored, l, scalar, d);
        if (all[0] > range[1] || all[1] < range[0])
            return FAIL(d, NULL, "%s makes '%s' %" PRId64 ", but %s makes it %" PRId64,
                        first ? first->label : "", gk_string(plan, tensor->name), range[0],
                        stored->label, all[0]);
        range[0] = MAX(range[0], all[0]);
        range[1] = MIN(range[1], all[1]);
        first = first ? first : stored;
    }
    set_integer(s, scalar, MIN(MAX(declared, range[0]), range[1]));
    return s->given[scalar] = true;
}

static uint32_t next_unknown(const struct solver *s)
{
    find_unknowns(s);
    EACH_STORED_LENGTH(stored, l, s)
        if (s->unknown[l->expression] < SEVERAL)
            return s->unknown[l->expression];
    return GKP_NONE;
}

static void fill_bounds(const struct solver *s)
{
    const gkrt_plan *plan = s->plan;
    memset(s->unknown, 0, plan->expressions.count * sizeof *s->unknown);
    for (size_t i = 0; i < plan->lengths.count; i++)
        s->unknown[plan->lengths.at[i].expression] = true;
    for (size_t i = plan->expressions.count; i-- > 0;) {
        const struct gkp_expression *e = &plan->expressions.at[i];
        const struct gkp_limit *limit =
            e->operation == GKP_SCALAR && !s->given[e->bits] ? gk_find_limit(plan, e->bits) : NULL;
        for (int k = 0; k < gk_operand_count(e->operation); k++)
            s->unknown[e->operands[k]] |= s->unknown[i];
        if (s->unknown[i] && limit && (limit->flags & GKP_LIMIT_NO_VALUE))
            set_integer(s, limit->tensor, limit->most);
    }
}

bool infer_sizes(const gkrt_plan *plan, const struct stored_shape *shapes, size_t count,
                 struct run_io *io, struct diagnostics *d)
{
    struct solver s = {
        plan,           io->values, NEW_ARRAY(struct gk_number, plan->expressions.count), shapes,
        shapes + count, io->given,  NEW_ARRAY(uint32_t, plan->expressions.count)};
    bool ok = true;
    for (uint32_t scalar; ok && (scalar = next_unknown(&s)) != GKP_NONE;)
        ok = solve_for(&s, scalar, d);
    if (io->inputs_are_optional)
        fill_bounds(&s);
    free(s.values);
    free(s.unknown);
    return ok;
}

/* A value that is out of its range is reported when it is written. */
void lower_bounds(const gkrt_plan *plan, const struct run_io *io, gkrt_options *options)
{
    gkrt_bound *bounds = POOL_ARRAY(io->pool, gkrt_bound, plan->limits.count);
    for (size_t i = 0; i < plan->limits.count; i++) {
        const struct gkp_limit *limit = &plan->limits.at[i];
        const struct gkp_tensor *tensor = &plan->tensors.at[limit->tensor];
        int64_t value = gk_load_number(tensor->type, io->values[limit->tensor].bytes).integer;
        bounds[i] = (gkrt_bound){gk_string(plan, tensor->name),
                                 value < limit->least || value > limit->most ? limit->most : value};
    }
    options->bounds = bounds;
    options->bound_count = plan->limits.count;
}

struct present_view present_view_of(const gkrt_instance *instance, const struct gkp_access *access,
                                    uint32_t width)
{
    const gkrt_plan *plan = instance->plan;
    uint64_t offset = gk_shifted_offset(plan, access, instance->values);
    struct present_view view = {
        .offset = gk_present_offset(plan, access->buffer, instance->values, offset * width) / width,
        .span = 1};
    bool is_empty = false;
    gk_present_axes(plan, access, width, instance->values, view.axes);
    for (uint32_t i = 0; i < access->rank; i++) {
        is_empty |= view.axes[i].extent == 0;
        view.span += (view.axes[i].extent - 1) * view.axes[i].stride;
    }
    view.span *= !is_empty;
    return view;
}
