/* gkc run --hash prints text that is equal on two back ends up to the first kernel whose results
 * differ. Each target has its own order of issue, so a block's lines are held back until it ends,
 * and then put in the source's order. */

#include <inttypes.h>

#include "compiler/base/sort.h"
#include "compiler/base/status.h"
#include "compiler/commands/run.h"
#include "compiler/emit/report.h"
#include "runtime/instance/control.h"
#include "runtime/plan/move.h"

/* One execution of a block. */
struct block_run {
    struct gkp_range ops;
    uint32_t position; /* of its loop or branch */
    VECTOR(struct keyed) lines;
};

struct hasher {
    gkrt_instance *instance;
    struct pool pool;
    string_list texts;
    struct block_run stack[GKP_MAX_NESTING + 1], *innermost;
    const struct gkp_op *owner; /* the loop or branch whose block is about to begin */
};

static void leave_block(struct hasher *h)
{
    struct block_run *run = h->innermost--;
    sort_keyed(run->lines.items, run->lines.count);
    EACH(line, run->lines)
        PUSH(h->innermost->lines, (struct keyed){run->position, line->item});
    free(run->lines.items);
}

/* Enters or leaves blocks until the op's own is the innermost. */
static void enter_block_of(struct hasher *h, const struct gkp_op *op)
{
    const gkrt_plan *plan = h->instance->plan;
    uint32_t index = (uint32_t)(op - plan->ops.at);
    for (int side = 0; h->owner && side < 2; side++) {
        uint32_t body = gk_body_of(plan, h->owner, side);
        struct gkp_range ops = body == GKP_NONE ? (struct gkp_range){0} : plan->blocks.at[body].ops;
        if (index - ops.first < ops.count)
            *++h->innermost = (struct block_run){ops, .position = h->owner->position};
    }
    h->owner = NULL;
    while (index - h->innermost->ops.first >= h->innermost->ops.count)
        leave_block(h);
}

/* Hashes the elements of a view, without its gaps. */
static gkrt_status hash_view(gkrt_instance *instance, const struct gkp_op *op,
                             const struct gkp_access *access, uint64_t *hash)
{
    const gkrt_plan *plan = instance->plan;
    uint32_t width = gk_types[plan->arguments.at[op->arguments.first + access->argument].type].size;
    const char *start = instance->slots[op->arguments.first + access->argument].address;
    struct present_view part = present_view_of(instance, access, width),
                        all = present_view_of(
                            instance, gk_argument_access(plan, op, access->argument), width);
    start += (part.offset - all.offset) * width;
    struct gk_move move;
    gk_describe_move(access->rank, part.axes, part.axes, width, &move);
    size_t span = part.span * width, size = width;
    *hash = gk_hash("", 0);
    if (span == 0)
        return GKRT_OK;
    for (uint32_t i = 0; i < move.rank; size *= move.axes[i++].extent)
        move.axes[i].to_step = size;
    char *fetched = allocate(span, 1), *dense = allocate(size, 1);
    gkrt_status status = gk_move_bytes(instance, gk_place_of(instance, op) == GKP_ON_HOST, false,
                                       fetched, start, span);
    gk_move_on_host(&move, dense, fetched);
    *hash = gk_hash(dense, size);
    free(fetched);
    free(dense);
    return status;
}

static gkrt_status hash_results(struct hasher *h, const struct gkp_op *op)
{
    const gkrt_plan *plan = h->instance->plan;
    const struct gkp_parameter *parameters =
        plan->parameters.at + plan->kernels.at[op->kernel].parameters.first;
    for (uint32_t i = op->accesses.first; i < gk_end(op->accesses); i++) {
        const struct gkp_access *access = &plan->accesses.at[i];
        uint64_t hash;
        if (!gk_touches(access) || (access->mode & (GKP_WRITE | GKP_SCRATCH)) != GKP_WRITE ||
            gk_access_elements(plan, access) == 0 || access->argument == GKP_NO_INDEX ||
            strncmp(gk_string(plan, parameters[access->argument].name), "gkc_", 4) == 0)
            continue;
        GK_TRY(hash_view(h->instance, op, access, &hash));
        PUSH(h->innermost->lines, (struct keyed){op->position, (uint32_t)h->texts.count});
        PUSH(h->texts,
             pool_format(&h->pool, "%016" PRIx64 "  %s: %s", hash, gk_op_label(plan, op).text,
                         gk_string(plan, parameters[access->argument].name)));
    }
    return GKRT_OK;
}

static gkrt_status visit(void *context, const struct gkp_op *op)
{
    struct hasher *h = context;
    if (op->tag == GKP_CHECK)
        return GKRT_OK;
    enter_block_of(h, op);
    if (gk_has_bodies(op)) {
        h->owner = op;
        return GKRT_OK;
    }
    GK_TRY(run_one_op(h->instance, op));
    return op->tag == GKP_KERNEL ? hash_results(h, op) : GKRT_OK;
}

bool run_hashed(gkrt_instance *instance, const char *entry, uint32_t block, FILE *out,
                struct diagnostics *d)
{
    struct hasher h = {instance, .innermost = h.stack};
    h.stack->ops = instance->plan->blocks.at[block].ops;
    gkrt_status status = walk_entry(instance, entry, visit, &h);
    while (h.innermost > h.stack)
        leave_block(&h);
    sort_keyed(h.stack->lines.items, h.stack->lines.count);
    EACH(line, h.stack->lines)
        fprintf(out, "%s\n", h.texts.items[line->item]);
    free(h.stack->lines.items);
    free(h.texts.items);
    pool_free(&h.pool);
    return status == GKRT_OK || report_failed_run(instance->plan, d);
}

bool print_tensor_hashes(gkrt_instance *instance, FILE *out, struct diagnostics *d)
{
    const gkrt_plan *plan = instance->plan;
    for (const struct gkp_tensor *t = plan->tensors.at; t < plan->tensors.at + plan->tensors.count;
         t++) {
        const char *name = gk_string(plan, t->name);
        gkrt_location_info copy = {.size = sizeof copy};
        for (size_t i = 0; gkrt_locate(instance, name, i, &copy) == GKRT_OK; i++) {
            uint64_t hash;
            if (!copy.address || copy.bytes == 0)
                continue;
            if (gkrt_hash(instance, name, i, &hash) != GKRT_OK)
                return report_runtime_error(d);
            fprintf(out, "%016" PRIx64 "  %s%s%s\n", hash, name, i ? " on " : "",
                    i ? place_text(copy.place).text : "");
        }
    }
    return true;
}
