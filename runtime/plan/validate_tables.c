/* Validates the sections that all targets share. */
#include <string.h>

#include "runtime/plan/image.h"
#include "runtime/plan/merges.h"
#include "runtime/plan/validate.h"

static gkrt_status validate_strings(const gkrt_plan *plan)
{
    GK_REQUIRE(plan->strings.count > 0 && plan->strings.at[plan->strings.count - 1] == '\0',
               "the last string does not end");
    /* Names reach terminals and logs, so they hold no control characters. */
    for (size_t i = 0; i < plan->strings.count; i++) {
        unsigned char c = (unsigned char)plan->strings.at[i];
        GK_REQUIRE(c == 0 || (c >= ' ' && c != 0x7f), "a string holds a control character");
    }
    return GKRT_OK;
}

bool gk_has_feature(const gkrt_plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->features.count; i++)
        if (strcmp(gk_string(plan, plan->features.at[i]), name) == 0)
            return true;
    return false;
}

static gkrt_status validate_features(const gkrt_plan *plan)
{
    static const char *const known[] = {GKP_FEATURE_CORE,
                                        GKP_FEATURE_VIEWS,
                                        GKP_FEATURE_GLOBALS,
                                        GKP_FEATURE_ALIASES,
                                        GKP_FEATURE_SHAPES,
                                        GKP_FEATURE_FEEDS,
                                        GKP_FEATURE_PASSING,
                                        GKP_FEATURE_SUPPLIED,
                                        GKP_FEATURE_ASKED,
                                        GKP_FEATURE_MATHEMATICS,
                                        GKP_FEATURE_MERGES,
                                        GKP_FEATURE_GATES,
                                        NULL};
    for (size_t i = 0; i < plan->features.count; i++) {
        GK_REQUIRE(gk_is_string(plan, plan->features.at[i]), "feature %zu has no name", i);
        const char *name = gk_string(plan, plan->features.at[i]), *const *feature = known;
        while (*feature && strcmp(*feature, name) != 0)
            feature++;
        if (!*feature)
            return GK_FAIL(GKRT_UNSUPPORTED,
                           "the plan needs the feature '%s', which this runtime lacks", name);
    }
    return GKRT_OK;
}

bool gk_is_dense_shape(const gkrt_plan *plan, struct gkp_range axes, uint32_t type, uint64_t size)
{
    if (type >= GK_TYPE_COUNT || axes.count > GKRT_MAX_RANK ||
        !gk_fits(axes.first, axes.count, plan->axes.count))
        return false;
    uint64_t elements = 1;
    for (uint32_t i = axes.count; i-- > 0;) {
        struct gkp_axis axis = plan->axes.at[axes.first + i];
        if (axis.stride != elements || axis.extent > GKP_MAX_BYTES ||
            __builtin_mul_overflow(elements, axis.extent, &elements) || elements > GKP_MAX_BYTES)
            return false;
    }
    return size <= GKP_MAX_BYTES && size == elements * gk_types[type].size;
}

static bool has_value(const gkrt_plan *plan, const struct gkp_tensor *t)
{
    if (t->storage == GKRT_STORAGE_GLOBAL)
        return t->kind == GKRT_KIND_STATE && t->size > 0;
    if (t->kind != GKRT_KIND_CONST)
        return t->storage == GKRT_STORAGE_EMBEDDED &&
               (t->kind != GKRT_KIND_SCALAR || gk_fits(t->data, t->size, plan->data.count));
    if (t->storage == GKRT_STORAGE_EMBEDDED)
        return gk_fits(t->data, t->size, plan->constants.count);
    return t->storage == GKRT_STORAGE_SUPPLIED ||
           (t->storage == GKRT_STORAGE_EXTERNAL && t->data < plan->externals.count);
}

static gkrt_status validate_tensors(const gkrt_plan *plan)
{
    for (size_t i = 0; i < plan->tensors.count; i++) {
        const struct gkp_tensor *t = &plan->tensors.at[i];
        GK_REQUIRE(gk_is_string(plan, t->name) && t->kind <= GKRT_KIND_SCALAR &&
                       gk_is_dense_shape(plan, t->axes, t->type, t->size) &&
                       gk_is_alignment(t->alignment) && t->alignment >= gk_types[t->type].size &&
                       (t->kind != GKRT_KIND_SCALAR || t->axes.count == 0),
                   "tensor %zu is malformed", i);
        GK_REQUIRE(has_value(plan, t), "the value of '%s' is not in the plan",
                   gk_string(plan, t->name));
    }
    for (size_t i = 0; i < plan->externals.count; i++) {
        const struct gkp_external *r = &plan->externals.at[i];
        GK_REQUIRE(gk_is_string(plan, r->file) && gk_is_string(plan, r->key),
                   "external %zu is malformed", i);
    }
    return GKRT_OK;
}

static gkrt_status validate_expressions(const gkrt_plan *plan)
{
    for (size_t i = 0; i < plan->expressions.count; i++) {
        const struct gkp_expression *e = &plan->expressions.at[i];
        bool is_valid = e->operation < GKP_OPERATOR_COUNT;
        for (int k = 0; is_valid && k < gk_operand_count(e->operation); k++)
            is_valid = e->operands[k] < i;
        if (e->operation == GKP_SCALAR)
            is_valid =
                e->bits < plan->tensors.count && plan->tensors.at[e->bits].kind == GKRT_KIND_SCALAR;
        GK_REQUIRE(is_valid && (e->operation != GKP_CAST || e->bits < GK_TYPE_COUNT) &&
                       (e->operation != GKP_APPLY ||
                        (e->bits & ~(uint64_t)GKP_IN_F32) < GKP_FUNCTION_COUNT) &&
                       (e->operation != GKP_INDEX || e->bits == i),
                   "expression %zu is malformed", i);
        uint32_t *innermost = &plan->innermost[i];
        *innermost = e->operation == GKP_INDEX ? (uint32_t)i : GKP_NONE;
        for (int k = 0; k < gk_operand_count(e->operation); k++)
            *innermost = gk_inner_variable(plan, *innermost, e->operands[k]);
    }
    for (size_t i = 0; i < plan->shifts.count; i++) {
        const struct gkp_shift *s = &plan->shifts.at[i];
        GK_REQUIRE(s->expression < plan->expressions.count && (s->next == GKP_NONE || s->next < i),
                   "shift %zu is malformed", i);
    }
    for (size_t i = 0; i < plan->limits.count; i++) {
        const struct gkp_limit *l = &plan->limits.at[i];
        const struct gkp_tensor *t =
            l->tensor < plan->tensors.count ? &plan->tensors.at[l->tensor] : NULL;
        GK_REQUIRE(t && t->kind == GKRT_KIND_SCALAR && gk_is_integral(t->type) &&
                       l->flags <= GKP_LIMIT_NO_VALUE && l->least <= l->most &&
                       (i == 0 || l[-1].tensor < l->tensor),
                   "limit %zu is malformed", i);
    }
    return GKRT_OK;
}

static gkrt_status validate_images(const gkrt_plan *plan)
{
    uint64_t end = 0;
    for (size_t i = 0; i < plan->images.count; i++) {
        const struct gkp_image *image = &plan->images.at[i];
        GK_REQUIRE(gk_is_string(plan, image->library) && image->kind < GKP_IMAGE_KIND_COUNT &&
                       image->data >= end && image->data % GKP_SECTION_ALIGNMENT == 0 &&
                       gk_fits(image->data, image->size, plan->data.count) &&
                       gk_image_is_whole((struct gk_image){image->kind, plan->data.at + image->data,
                                                           image->size}),
                   "code image %zu is malformed", i);
        end = image->data + image->size;
    }
    return GKRT_OK;
}

/* Fields stay inside their struct, and all fit the room that a launch has for packing them. */
static bool has_valid_structs(const gkrt_plan *plan, struct gkp_range parameters)
{
    uint32_t bytes = 0, passed = 0, size = 0;
    for (uint32_t i = parameters.first; i < gk_end(parameters); i++) {
        const struct gkp_parameter *p = &plan->parameters.at[i];
        if (p->offset == 0) {
            bytes += size = p->struct_size;
            passed++;
        }
        if (p->struct_size != size ||
            ((size || p->offset) && p->offset + gk_parameter_size(p) > size))
            return false;
    }
    return bytes == 0 || (bytes <= GKP_MAX_STRUCT_BYTES && passed <= GKP_MAX_PREPARED_PARAMETERS);
}

static gkrt_status validate_kernels(const gkrt_plan *plan)
{
    for (size_t i = 0; i < plan->parameters.count; i++) {
        const struct gkp_parameter *p = &plan->parameters.at[i];
        GK_REQUIRE(gk_is_string(plan, p->name) && p->type < GK_TYPE_COUNT && p->is_tensor <= 1,
                   "parameter %zu is malformed", i);
    }
    for (size_t i = 0; i < plan->bindings.count; i++) {
        const struct gkp_binding *b = &plan->bindings.at[i];
        GK_REQUIRE(b->image < plan->images.count && gk_is_string(plan, b->symbol) &&
                       (b->prepared == GKP_NONE || gk_is_string(plan, b->prepared)),
                   "binding %zu is malformed", i);
        GK_REQUIRE(plan->images.at[b->image].kind != GKP_SHARED_OBJECT ||
                       (b->caller_image == GKP_NONE && plan->globals.count > 0) ||
                       (b->caller_image < plan->images.count && gk_is_string(plan, b->caller) &&
                        plan->images.at[b->caller_image].kind == GKP_SHARED_OBJECT),
                   "binding %zu has no caller", i);
    }
    uint32_t parameters = 0, bindings = 0;
    for (size_t i = 0; i < plan->kernels.count; i++) {
        const struct gkp_kernel *k = &plan->kernels.at[i];
        GK_REQUIRE(gk_is_string(plan, k->name) && k->parameters.count <= GKP_MAX_PARAMETERS &&
                       k->cache <= GKRT_CACHE_EQUAL && k->is_function <= GKP_ASKED &&
                       (k->carveout <= 100 || k->carveout == GKP_NO_INDEX) &&
                       gk_take(k->parameters, &parameters, plan->parameters.count) &&
                       has_valid_structs(plan, k->parameters) &&
                       gk_take(k->bindings, &bindings, plan->bindings.count),
                   "kernel %zu is malformed", i);
    }
    for (size_t i = 0; i < plan->globals.count; i++) {
        const struct gkp_global *g = &plan->globals.at[i];
        GK_REQUIRE(g->tensor < plan->tensors.count &&
                       plan->tensors.at[g->tensor].storage == GKRT_STORAGE_GLOBAL &&
                       g->backend < GKP_BACKEND_COUNT && g->bindings.count > 0 &&
                       gk_take(g->bindings, &bindings, plan->bindings.count),
                   "global %zu is malformed", i);
    }
    for (size_t i = 0; i < plan->dispatchers.count; i++)
        GK_REQUIRE(plan->dispatchers.at[i].table_size <= GK_LARGEST_TABLE &&
                       gk_take(plan->dispatchers.at[i].bindings, &bindings, plan->bindings.count),
                   "dispatcher %zu is malformed", i);
    return GKRT_OK;
}

static bool is_entry_point(const gkrt_plan *plan, struct gkp_entry_point point, bool optional)
{
    return (optional && point.image == GKP_NONE) ||
           (point.image < plan->images.count && gk_is_string(plan, point.symbol) &&
            plan->images.at[point.image].kind == GKP_SHARED_OBJECT);
}

static gkrt_status validate_functions(const gkrt_plan *plan)
{
    for (size_t i = 0; i < plan->functions.count; i++) {
        const struct gkp_function *f = &plan->functions.at[i];
        GK_REQUIRE(f->kernel < plan->kernels.count && plan->kernels.at[f->kernel].is_function &&
                       f->backend < GKP_BACKEND_COUNT && is_entry_point(plan, f->caller, false) &&
                       is_entry_point(plan, f->call, true) && gk_is_string(plan, f->call.symbol) &&
                       is_entry_point(plan, f->setup, true) && is_entry_point(plan, f->open, true),
                   "function %zu is malformed", i);
    }
    return GKRT_OK;
}

static gkrt_status validate_launches(const gkrt_plan *plan)
{
    for (size_t i = 0; i < plan->launches.count; i++) {
        const struct gkp_launch *launch = &plan->launches.at[i];
        const uint8_t *cluster = launch->cluster;
        int blocks = cluster[0] * cluster[1] * cluster[2];
        bool is_valid = launch->flags <= GKP_LAUNCH_COOPERATIVE && blocks <= GKP_MAX_CLUSTER &&
                        (blocks > 0 || !(cluster[0] | cluster[1] | cluster[2]));
        for (int k = 0; k < GKP_LAUNCH_FIELDS; k++)
            is_valid = is_valid && launch->fields[k] < plan->expressions.count;
        /* A dependent launch waits inside the kernel, so its grid must not be empty. One that
         * varies is launched plainly if it is. */
        for (int k = GKP_GRID; is_valid && launch->release != GKP_PLAIN && k < GKP_BLOCK; k++) {
            const struct gkp_expression *extent = &plan->expressions.at[launch->fields[k]];
            is_valid = launch->release < GKP_RELEASE_COUNT && !launch->flags &&
                       (extent->operation > GKP_REAL ||
                        (extent->operation == GKP_INTEGER && extent->bits > 0));
        }
        GK_REQUIRE(is_valid, "launch %zu is malformed", i);
    }
    return GKRT_OK;
}

gkrt_status gk_validate_tables(const gkrt_plan *plan)
{
    GK_TRY(validate_strings(plan));
    GK_TRY(validate_features(plan));
    GK_TRY(validate_tensors(plan));
    GK_TRY(validate_expressions(plan));
    GK_TRY(validate_images(plan));
    GK_TRY(validate_kernels(plan));
    GK_TRY(gk_validate_passings(plan));
    GK_TRY(validate_functions(plan));
    return validate_launches(plan);
}
