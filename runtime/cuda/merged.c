/* Describes the ops of a merged launch as one launch of their dispatcher. The table is that
 * kernel's argument, so the driver keeps a copy of it for each node, launch and capture. */
#include <sys/param.h>

#include "runtime/cuda/backend.h"
#include "runtime/plan/merges.h"

/* Where the device has no dispatcher, the ops run one after another on their stream. */
gkrt_status gk_cuda_start_merges(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    struct gk_cuda_executor *executor = instance->cuda;
    struct gkp_range ops = gk_ops_of(plan, instance->target);
    if (plan->dispatchers.count == 0)
        return GKRT_OK;
    GK_TRY_NEW(&instance->heap, executor->merges, plan->ops.count);
    GK_TRY_NEW(&instance->heap, executor->table, GK_LARGEST_TABLE);
    for (const struct gkp_merge *m = plan->merges.at; m < plan->merges.at + plan->merges.count;
         m++) {
        if (m->op - ops.first >= ops.count || m->dispatcher == GKP_NONE)
            continue;
        const struct gk_cuda_code *code = gk_module_of(instance, &plan->ops.at[m->op])->code;
        const struct gk_cuda_kernel *kernel = &code->dispatchers[m->dispatcher];
        if (!kernel->function || m->shared > (uint32_t)kernel->most_shared)
            continue;
        for (uint32_t i = gk_count_merged(plan, m->op, gk_end(ops)); i-- > 0;)
            executor->merges[m->op + i] =
                (struct gk_cuda_merge){m, kernel, kernel->waits ? m->release : GKP_PLAIN};
    }
    return GKRT_OK;
}

uint32_t gk_cuda_count_merged(const gkrt_instance *instance, uint32_t op, uint32_t end)
{
    const struct gk_cuda_merge *merges = instance->cuda->merges;
    return merges && merges[op].planned ? gk_count_merged(instance->plan, op, end) : 1;
}

struct record_writer {
    unsigned char *record;
    uint32_t size, start, end; /* the last two are the latest argument's */
};

/* A record has room only for the axes that a move uses. */
static void put_field(const struct record_writer *w, uint32_t offset, const void *bytes,
                      uint32_t size)
{
    if (w->start + offset < w->size)
        memcpy(w->record + w->start + offset, bytes, MIN(size, w->size - w->start - offset));
}

static void begin_argument(struct record_writer *w, uint32_t size)
{
    w->start = gk_place_argument(w->end, size);
    w->end = w->start + size;
}

static void put_argument(struct record_writer *w, const void *bytes, uint32_t size)
{
    begin_argument(w, size);
    put_field(w, 0, bytes, size);
}

static gkrt_launch put_call(const gkrt_instance *instance, const struct gkp_op *op,
                            struct gk_cuda_fed *fed, struct record_writer *w)
{
    const gkrt_plan *plan = instance->plan;
    const struct gkp_parameter *p =
        plan->parameters.at + plan->kernels.at[op->kernel].parameters.first;
    void **arguments = fed ? fed->arguments : gk_op_arguments(instance, op);
    for (uint32_t i = 0, count = gk_count_real_parameters(plan, op->kernel); i < count; i++, p++) {
        uint32_t size = (uint32_t)gk_parameter_size(p);
        if (p->offset == 0)
            begin_argument(w, p->struct_size ? p->struct_size : size);
        put_field(w, p->offset, arguments[i], size);
    }
    if (fed)
        put_argument(w, &fed->words, sizeof fed->words);
    GK_EACH_PASSING(loaded, plan, op->kernel)
        put_argument(w, arguments[loaded->parameter], sizeof(void *));
    for (uint32_t i = op->accesses.first; i < gk_end(op->accesses); i++) {
        const struct gkp_access *access = &plan->accesses.at[i];
        if (access->argument == GKP_NO_INDEX && access->buffer != GKP_NONE &&
            gk_is_global(plan, &plan->buffers.at[access->buffer]))
            put_argument(w, &instance->addresses[access->buffer], sizeof(void *));
    }
    return fed ? fed->launch : instance->launches[op->launch];
}

static gkrt_launch put_move(const gkrt_instance *instance, const struct gkp_op *op, bool is_fed,
                            struct record_writer *w, struct gk_cuda_work *work)
{
    gk_cuda_describe(instance, op, gk_op_arguments(instance, op), work);
    if (is_fed)
        gk_cuda_describe_fed(instance, true, work);
    gk_cuda_move_by_kernel(instance, op, work);
    put_argument(w, &work->to, sizeof work->to);
    put_argument(w, &work->from, sizeof work->from);
    put_argument(w, &work->value, sizeof work->value);
    put_argument(w, &work->move, sizeof work->move);
    return work->move.elements ? work->launch : (gkrt_launch){0};
}

/* `ends` has the number of blocks up to the end of each record. */
static void fill_buckets(struct gk_merge_table *table, const uint32_t *ends, uint32_t count)
{
    while ((ends[count - 1] - 1) >> table->shift >= GK_BUCKETS)
        table->shift++;
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t b = (i ? ends[i - 1] : 0) >> table->shift; b <= (ends[i] - 1) >> table->shift;
             b++)
            if (table->buckets[b].count++ == 0)
                table->buckets[b].first = (uint8_t)i;
}

void gk_cuda_describe_merged(const gkrt_instance *instance, struct gkp_range ops, bool is_node,
                             bool is_plain, CUdeviceptr gate, struct gk_cuda_work *work)
{
    const struct gk_cuda_merge *merge = &instance->cuda->merges[ops.first];
    uint32_t stride = merge->planned->stride, ends[GK_MOST_MERGED], count = 0;
    struct gk_merge_table *table =
        memset(instance->cuda->table, 0, sizeof *table + (size_t)ops.count * stride);
    gkrt_launch all = {
        .grid = {0, 1, 1}, .block = {1, 1, 1}, .shared_bytes = merge->planned->shared};
    GK_EACH_OP(op, instance->plan, ops) {
        struct record_writer w = {(unsigned char *)(table + 1) + (size_t)count * stride, stride,
                                  .end = sizeof(struct gk_merge_record)};
        const struct gkp_feed *feed = is_node ? gk_cuda_feed_of(instance, op) : NULL;
        if (feed)
            gk_cuda_list_fed(instance, feed, &work->fed);
        gkrt_launch l = op->tag == GKP_KERNEL ? put_call(instance, op, feed ? &work->fed : NULL, &w)
                                              : put_move(instance, op, feed, &w, work);
        struct gk_merge_record record = {
            all.grid[0],
            (feed ? feed->kernel : op->kernel) + 1,
            l.grid[0],
            (uint16_t)l.grid[1],
            (uint16_t)l.grid[2],
            {(uint16_t)l.block[0], (uint16_t)l.block[1], (uint16_t)l.block[2]},
            (uint16_t)gk_block_threads(&l)};
        uint32_t end = all.grid[0] + l.grid[0] * l.grid[1] * l.grid[2];
        if (end <= all.grid[0])
            continue;
        memcpy(w.record, &record, sizeof record);
        all.grid[0] = ends[count++] = end;
        all.block[0] = MAX(all.block[0], record.threads);
    }
    if (count > 0)
        fill_buckets(table, ends, count);
    work->own_arguments[0] = table;
    gk_cuda_describe_launch(merge->kernel->function, &all, work->own_arguments, work);
    table->stride = stride;
    table->start = work->start =
        (struct gkp_start){is_plain || work->empty ? GKP_PLAIN : merge->release, .gate = gate};
    work->instance = (gkrt_instance *)instance;
    work->op = &instance->plan->ops.at[ops.first];
}
