/* Tensors that reach the real code as something other than their address. The host has no textures
 * and no tensor maps, so its code gets the address in their place. */
#include <string.h>

#include "runtime/instance/instance.h"

void gk_list_pointers(const gkrt_plan *plan, const struct gkp_op *op,
                      const struct gkp_passing *passing, void **arguments, struct gk_table *table)
{
    const struct gkp_access *view = gk_argument_access(plan, op, passing->parameter);
    table->count = gk_access_elements(plan, gk_argument_access(plan, op, passing->table));
    table->step = 0;
    table->mask = passing->flags & GKP_PASS_LIST ? UINT64_MAX : 0;
    table->words[0] = *(const uintptr_t *)arguments[passing->parameter];
    for (uint32_t i = 1; i <= passing->further; i++)
        table->words[i] = *(const uintptr_t *)arguments[passing->table + i];
    if (passing->flags & GKP_PASS_LIST)
        return;
    gkrt_type type = plan->arguments.at[op->arguments.first + passing->parameter].type;
    table->step = plan->axes.at[view->first_axis].stride * gk_types[type].size;
}

void gk_pass_on_host(const gkrt_plan *plan, const struct gkp_op *op, void **arguments,
                     void *passed[GKP_MAX_PREPARED_PARAMETERS])
{
    memcpy(passed, arguments, op->arguments.count * sizeof *passed);
    GK_EACH_PASSING(p, plan, op->kernel) {
        if (p->kind == GKP_PASS_VALUE)
            passed[p->parameter] = *(void **)arguments[p->parameter];
        if (p->kind != GKP_PASS_POINTERS)
            continue;
        struct gk_table table = {0};
        uint64_t *entries = *(void **)arguments[p->table];
        gk_list_pointers(plan, op, p, arguments, &table);
        for (uint64_t i = 0; i < table.count; i++)
            entries[i] = table.words[i & table.mask] + i * table.step;
        passed[p->parameter] = arguments[p->table];
    }
}
