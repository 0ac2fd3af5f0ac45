/* Questions about a validated plan. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/plan/plan.h"

static const char *name_of(const gkrt_plan *plan, uint32_t number)
{
    return gk_string(plan, number < plan->tensors.count
                               ? plan->tensors.at[number].name
                               : plan->entries.at[number - plan->tensors.count].name);
}

/* The slot of the first among those numbers with that name, or else an empty one. */
static uint32_t *find_name(const gkrt_plan *plan, struct gkp_range among, const char *name)
{
    for (size_t i = gk_hash(name, strlen(name));; i++) {
        uint32_t *slot = &plan->names[i % gk_name_slots(plan)];
        if (*slot == GKP_NONE ||
            (*slot - among.first < among.count && strcmp(name_of(plan, *slot), name) == 0))
            return slot;
    }
}

/* Without a target, those of the tensors. */
static struct gkp_range numbers_of(const gkrt_plan *plan, const struct gkp_target *target)
{
    uint32_t tensors = (uint32_t)plan->tensors.count;
    return target ? (struct gkp_range){tensors + target->entries.first, target->entries.count}
                  : (struct gkp_range){0, tensors};
}

void gk_index_names(gkrt_plan *plan)
{
    for (size_t t = 0; t <= plan->targets.count; t++) {
        struct gkp_range among = numbers_of(plan, t ? &plan->targets.at[t - 1] : NULL);
        for (uint32_t i = gk_end(among); i-- > among.first;)
            *find_name(plan, among, name_of(plan, i)) = i;
    }
}

const struct gkp_tensor *gk_find_tensor(const gkrt_plan *plan, const char *name)
{
    uint32_t found = *find_name(plan, numbers_of(plan, NULL), name);
    if (found != GKP_NONE)
        return &plan->tensors.at[found];
    gk_set_error("the plan has no tensor or scalar named '%s'", name);
    return NULL;
}

static int compare_limit(const void *tensor, const void *limit)
{
    size_t a = *(const size_t *)tensor, b = ((const struct gkp_limit *)limit)->tensor;
    return (a > b) - (a < b);
}

const struct gkp_limit *gk_find_limit(const gkrt_plan *plan, size_t tensor)
{
    return plan->limits.count == 0 ? NULL
                                   : bsearch(&tensor, plan->limits.at, plan->limits.count,
                                             sizeof *plan->limits.at, compare_limit);
}

const struct gkp_target *gk_find_target(const gkrt_plan *plan, enum gkp_backend backend)
{
    for (size_t i = 0; i < plan->targets.count; i++)
        if (plan->targets.at[i].backend == backend)
            return &plan->targets.at[i];
    return NULL;
}

const struct gkp_arena *gk_find_arena(const gkrt_plan *plan, const struct gkp_target *target,
                                      uint32_t place)
{
    for (uint32_t i = target->arenas.first; i < gk_end(target->arenas); i++)
        if (plan->arenas.at[i].place == place)
            return &plan->arenas.at[i];
    return NULL;
}

gkrt_status gk_find_entry(const gkrt_plan *plan, const struct gkp_target *target, const char *name,
                          const struct gkp_entry **entry)
{
    const struct gkp_entry *entries = plan->entries.at + target->entries.first;
    struct gkp_range among = numbers_of(plan, target);
    uint32_t found = name ? *find_name(plan, among, name) : among.first;
    *entry = &entries[found == GKP_NONE ? 0 : found - among.first];
    if (found != GKP_NONE)
        return GKRT_OK;
    gk_set_error("the plan has no entry named '%s'; it has", name);
    for (uint32_t i = 0; i < target->entries.count && i < 16; i++)
        gk_set_error("%s%s %s", gkrt_last_error(), i ? "," : "", gk_string(plan, entries[i].name));
    return GKRT_NOT_FOUND;
}

uint64_t gk_access_elements(const gkrt_plan *plan, const struct gkp_access *access)
{
    uint64_t elements = 1;
    for (uint32_t i = 0; i < access->rank; i++)
        elements *= plan->axes.at[access->first_axis + i].extent;
    return elements;
}

uint64_t gk_access_span(const gkrt_plan *plan, const struct gkp_access *access)
{
    uint64_t span = 1;
    for (uint32_t i = 0; i < access->rank; i++) {
        struct gkp_axis axis = plan->axes.at[access->first_axis + i];
        if (axis.extent == 0)
            return 0;
        span += (axis.extent - 1) * axis.stride;
    }
    return span;
}

bool gk_launch_varies(const gkrt_plan *plan, const struct gkp_op *op, int first, int count)
{
    for (int i = first; i < first + count; i++)
        if (plan->expressions.at[plan->launches.at[op->launch].fields[i]].operation > GKP_REAL)
            return true;
    return false;
}

struct gk_label gk_op_label(const gkrt_plan *plan, const struct gkp_op *op)
{
    struct gk_label label;
    snprintf(label.text, sizeof label.text, "%s (%s:%u)", gk_string(plan, op->name),
             gk_string(plan, op->file), op->line);
    return label;
}
