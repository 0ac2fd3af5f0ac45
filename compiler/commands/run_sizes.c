/* Works out the scalars from the shapes of the input files. */
#include <inttypes.h>

#include "compiler/base/status.h"
#include "compiler/commands/run.h"
#include "runtime/plan/shapes.h"

enum { SEVERAL = UINT32_MAX - 1 };

struct solver {
    gkrt_instance *instance;
    const struct stored_shape *shapes, *end;
    bool *given; /* by tensor */
    uint32_t
        *unknown; /* by expression: the one scalar in it that is not given, GKP_NONE or SEVERAL */
};

#define EACH_STORED_LENGTH(stored, l, s)                                               \
    for (const struct stored_shape *stored = (s)->shapes; stored < (s)->end; stored++) \
        GK_EACH_LENGTH(l, (s)->instance->plan, (s)->instance->homes[stored->tensor])

static void find_unknowns(const struct solver *s)
{
    const gkrt_plan *plan = s->instance->plan;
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

/* The value is within the scalar's range, so this cannot fail. */
static void set_integer(gkrt_instance *instance, uint32_t scalar, int64_t value)
{
    const struct gkp_tensor *tensor = &instance->plan->tensors.at[scalar];
    unsigned char bytes[GK_MAX_ELEMENT_SIZE];
    gk_store_number(gk_integer(value), tensor->type, bytes);
    gkrt_write(instance, gk_string(instance->plan, tensor->name), bytes, tensor->size);
}

static int64_t length_at(gkrt_instance *instance, const struct gkp_length *l, uint32_t scalar,
                         int64_t value)
{
    set_integer(instance, scalar, value);
    struct gk_number length = gk_evaluate_settings(instance).values[l->expression];
    return length.kind == GK_INTEGER ? MAX(length.integer, 0) : 0;
}

/* Narrows `range` to the values that give the length, which is taken to rise or to fall with them.
 */
static bool narrow_to_length(gkrt_instance *instance, const struct gkp_length *l, uint32_t scalar,
                             int64_t wanted, int64_t range[2])
{
    for (int side = 0; side < 2; side++) {
        int64_t near = range[side], far = range[!side];
        int64_t start = length_at(instance, l, scalar, near);
        while (start != wanted && near != far) {
            uint64_t gap = side ? (uint64_t)near - (uint64_t)far : (uint64_t)far - (uint64_t)near;
            int64_t middle = side ? near - (int64_t)(gap / 2) : near + (int64_t)(gap / 2);
            int64_t length = length_at(instance, l, scalar, middle);
            if (start < wanted ? length < wanted : length > wanted)
                near = side ? middle - 1 : middle + 1;
            else
                far = middle;
        }
        if (length_at(instance, l, scalar, range[side] = near) != wanted)
            return false;
    }
    return true;
}

/* Of several values that fit, it takes the nearest to the declared one. */
static bool solve_for(const struct solver *s, uint32_t scalar, struct diagnostics *d)
{
    const gkrt_plan *plan = s->instance->plan;
    const struct gkp_tensor *tensor = &plan->tensors.at[scalar];
    const struct gkp_limit *limit = gk_find_limit(plan, scalar);
    const struct stored_shape *first = NULL;
    int64_t range[] = {limit->least, limit->most},
            declared =
                gk_load_number(tensor->type, s->instance->settings.tensors[scalar].bytes).integer;
    EACH_STORED_LENGTH(stored, l, s) {
        int64_t wanted = stored->shape.extents[l->axis], all[] = {limit->least, limit->most};
        if (s->unknown[l->expression] != scalar)
            continue;
        const char *name = gk_string(plan, plan->tensors.at[stored->tensor].name);
        if (!narrow_to_length(s->instance, l, scalar, wanted, all))
            return FAIL(d, NULL,
                        "%s has the length %" PRId64
                        " on axis %u, where '%s' has %s, and '%s' must "
                        "be from %" PRId64 " to %" PRId64,
                        stored->label, wanted, l->axis, name, gk_string(plan, l->name),
                        gk_string(plan, tensor->name), limit->least, limit->most);
        if (all[0] > range[1] || all[1] < range[0])
            return FAIL(d, NULL, "%s makes '%s' %" PRId64 ", but %s makes it %" PRId64,
                        first ? first->label : "", gk_string(plan, tensor->name), range[0],
                        stored->label, all[0]);
        range[0] = MAX(range[0], all[0]);
        range[1] = MIN(range[1], all[1]);
        first = first ? first : stored;
    }
    set_integer(s->instance, scalar, MIN(MAX(declared, range[0]), range[1]));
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
    const gkrt_plan *plan = s->instance->plan;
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
            set_integer(s->instance, limit->tensor, limit->most);
    }
}

bool infer_sizes(gkrt_instance *instance, const struct stored_shape *shapes, size_t count,
                 bool *given, bool fills_bounds, struct diagnostics *d)
{
    struct solver s = {instance, shapes, shapes + count, given,
                       NEW_ARRAY(uint32_t, instance->plan->expressions.count)};
    bool ok = true;
    for (uint32_t scalar; ok && (scalar = next_unknown(&s)) != GKP_NONE;)
        ok = solve_for(&s, scalar, d);
    if (fills_bounds)
        fill_bounds(&s);
    free(s.unknown);
    return ok;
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
