/* One target's streams, blocks and ops. */
#include "compiler/emit/plan_writer.h"

static const uint8_t tags[] = {
    [OPAQUE_OP] = GKP_OPAQUE, [KERNEL_OP] = GKP_KERNEL, [COPY_OP] = GKP_COPY,  [FILL_OP] = GKP_FILL,
    [LOOP_OP] = GKP_LOOP,     [BRANCH_OP] = GKP_BRANCH, [CHECK_OP] = GKP_CHECK};

static uint8_t plan_mode(unsigned mode)
{
    return (mode & READS ? GKP_READ : 0) | (mode & WRITES ? GKP_WRITE : 0) |
           (mode & SCRATCH ? GKP_SCRATCH : 0);
}

static uint32_t add_control(struct writer *w, const struct op *op, uint32_t first_block)
{
    if (op->control == NONE)
        return GKP_NONE;
    const struct control *c = &w->module->controls.items[op->control];
    struct gkp_control record = {
        .body = c->bodies[0] == NONE ? GKP_NONE : first_block + c->bodies[0],
        .otherwise = c->bodies[1] == NONE ? GKP_NONE : first_block + c->bodies[1],
        .variable = c->variable,
        .step = c->step,
        .message = c->message ? add_string(w, c->message) : GKP_NONE,
        .flags = (c->flags & IS_NEGATED ? GKP_CONTROL_NEGATED : 0) |
                 (c->flags & NEVER_SKIPPED ? GKP_CONTROL_NEVER_SKIPPED : 0)};
    PUSH(w->controls, record);
    return (uint32_t)w->controls.count - 1;
}

static void add_operands(struct writer *w, const struct op *op)
{
    uint32_t first_access = (uint32_t)w->accesses.count;
    for (uint32_t i = 0; i < own_accesses(op); i++) {
        const struct access *a = op_access(w->module, op, i);
        PUSH(w->accesses, (struct gkp_access){
                              .buffer = a->buffer == NONE ? GKP_NONE : w->buffer_numbers[a->buffer],
                              .first_axis = a->layout,
                              .rank = a->rank,
                              .mode = plan_mode(a->mode),
                              .argument = a->argument,
                              .shift = a->dynamic_offset,
                              .offset = a->offset});
    }
    for (uint32_t i = 0; i < op->arguments.count; i++) {
        const struct argument *a = &w->module->arguments.items[op->arguments.first + i];
        PUSH(w->arguments, (struct gkp_argument){a->index + (a->is_tensor ? first_access : 0),
                                                 a->type, a->is_tensor, a->inplace});
    }
}

static void add_fused_parts(struct writer *w, const struct op *op)
{
    for (uint32_t i = 0; op->expression && i < op->expression->part_count; i++) {
        const struct fused_part *part = &op->expression->parts[i];
        uint32_t name = add_string(w, part->name),
                 file = add_string(w, part->location->source->label);
        PUSH(w->fused,
             (struct gkp_fused){(uint32_t)w->ops.count - 1, name, file, part->location->line});
    }
}

/* The calls of defs and the loop iterations that an op came from, for its message if it fails. */
static uint32_t add_context(struct writer *w, const struct call_chain *link, uint32_t pass)
{
    struct known_context *known;
    if (!link)
        return GKP_NONE;
    HASH_FIND_PTR(w->known_contexts, &link, known);
    if (!known) {
        known = pool_allocate(&w->pool, 1, sizeof *known + (link->pass + 1) * sizeof(uint32_t));
        known->link = link;
        HASH_ADD_PTR(w->known_contexts, link, known);
    }
    if (known->numbers[pass])
        return known->numbers[pass] - 1;
    struct gkp_context record = {.outer = add_context(w, link->outer, link->outer_pass),
                                 .line = link->location->line,
                                 .first = link->is_pass ? link->first : GKP_NONE,
                                 .depth = link->depth,
                                 .is_pass = link->is_pass,
                                 .index = index_in_pass(link, pass)};
    record.name = add_string(w, link->name ? link->name : "");
    record.file = add_string(w, link->location->source->label);
    PUSH(w->contexts, record);
    known->numbers[pass] = (uint32_t)w->contexts.count;
    return known->numbers[pass] - 1;
}

/* For the op that was added last. */
static void add_op_context(struct writer *w, const struct op *op)
{
    uint32_t context = op->kernel || op->kind == CHECK_OP
                           ? add_context(w, op->location->calls, op->location->pass)
                           : GKP_NONE;
    if (context != GKP_NONE)
        PUSH(w->op_contexts, (struct gkp_op_context){(uint32_t)w->ops.count - 1, context});
}

static uint32_t write_launch(struct writer *w, const struct op *op, uint8_t release)
{
    const struct launch *given = op_launch(w->module, op);
    struct gkp_launch launch = {.priority = (uint8_t)given->priority,
                                .flags = given->cooperative ? GKP_LAUNCH_COOPERATIVE : 0,
                                .release = release};
    memcpy(launch.fields, given->fields, sizeof launch.fields);
    for (int axis = 0; axis < 3; axis++)
        launch.cluster[axis] = (uint8_t)given->cluster[axis];
    PUSH(w->launches, launch);
    return (uint32_t)w->launches.count - 1;
}

/* For the block that was added last. */
static void add_merges(struct writer *w, const struct scheduled_block *scheduled)
{
    uint32_t first = w->blocks.items[w->blocks.count - 1].ops.first;
    EACH(launch, scheduled->merges) {
        PUSH(w->merges,
             (struct gkp_merge){
                 first + launch->ops.first,
                 launch->dispatcher < w->dispatchers.count ? launch->dispatcher : GKP_NONE,
                 launch->shared, (uint16_t)launch->needs.record_size, launch->release});
        for (uint32_t i = 1; i < launch->ops.count; i++)
            w->ops.items[first + launch->ops.first + i].flags |= GKP_OP_MERGED;
    }
}

/* For the op that was added last. Only a kernel's reason is not plain to see. */
static void add_obstacle(struct writer *w, const struct scheduler *t, uint32_t block,
                         const struct op *op)
{
    if (!op->kernel || op->place == GKP_ON_HOST || t->request.machine->backend != GKP_CUDA)
        return;
    const char *reason = why_never_merged(t, block, t->request.goal);
    if (reason || (reason = find_merge_obstacle(w->module, t->request.code, op)))
        PUSH(w->obstacles,
             (struct gkp_obstacle){(uint32_t)w->ops.count - 1, add_string(w, reason)});
}

/* For the op that was added last. */
static void add_feed(struct writer *w, const struct op *op)
{
    if (!op->feed)
        return;
    struct feed feed = w->module->feeds.items[op->feed - 1];
    feed.record.op = (uint32_t)w->ops.count - 1;
    feed.record.kernel = feed.kernel ? feed.kernel->number : GKP_NONE;
    PUSH(w->feeds, feed.record);
}

static void add_requirements(struct writer *w, const struct block *block)
{
    size_t first = w->requirements.count;
    for (const struct requirement *r = block->requirements; r; r = r->earlier)
        PUSH(w->requirements, (struct gkp_requirement){(uint32_t)w->blocks.count, r->holds,
                                                       add_string(w, r->message)});
    /* The source's first is the one to report. */
    for (size_t last = w->requirements.count; first + 1 < last; first++, last--) {
        struct gkp_requirement *all = w->requirements.items, moved = all[first];
        all[first] = all[last - 1];
        all[last - 1] = moved;
    }
}

static void add_block(struct writer *w, const struct scheduler *t, uint32_t number, bool has_code,
                      const uint32_t *stream_shifts)
{
    const struct block *block = &w->module->blocks.items[number];
    const struct scheduled_block *scheduled = &t->blocks[number];
    const struct problem *p = &scheduled->input.problem;
    const struct machine *machine = t->request.machine;
    uint64_t lead = p->op_count && block->parent == NONE ? machine->run : 0;
    const struct schedule *s = &scheduled->schedule;
    uint32_t count = (uint32_t)block->ops.count, *issued_at = NEW_ARRAY(uint32_t, count);
    uint32_t first_block = (uint32_t)w->blocks.count - number;
    add_requirements(w, block);
    if (block->feeder)
        PUSH(w->feeders, (struct gkp_feeder){(uint32_t)w->blocks.count, block->feeder->number});
    PUSH(
        w->blocks,
        (struct gkp_block){
            {(uint32_t)w->ops.count, count}, s->peak, s->memory_bound, lead + s->cost_bound, lead});
    RESERVE(w->ops, count);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t position = s->order[i];
        const struct op *op = &block->ops.items[position];
        uint32_t name = add_string(w, op->name), file = add_string(w, op->location->source->label);
        uint8_t release = scheduled->releases[position];
        /* A report's plan has no code, but needs the launch to show a dependent launch. */
        bool has_launch = op->launch != NONE && (has_code || release != GKP_PLAIN);
        issued_at[position] = i;
        PUSH(w->ops,
             (struct gkp_op){
                 .tag = tags[op->kind],
                 .priority = scheduled->priorities[position],
                 .flags = (op->effect ? GKP_OP_EFFECT : 0) |
                          (op->is_coherence_copy ? GKP_OP_REFRESH : 0) |
                          (op->is_for_limit ? GKP_OP_FOR_LIMIT : 0) |
                          (op->has_aliases ? GKP_OP_ALIASES : 0) |
                          (op->is_hollow ? GKP_OP_HOLLOW : 0) | (op->is_sized ? GKP_OP_SIZED : 0) |
                          (op->is_divisible ? GKP_OP_DIVISIBLE : 0) |
                          (op->by_host && machine->backend == GKP_CUDA ? GKP_OP_BY_HOST : 0),
                 .name = name,
                 .kernel = op->kernel ? op->kernel->number : GKP_NONE,
                 .launch = has_launch ? write_launch(w, op, release) : GKP_NONE,
                 .stream = s->stream[position] + stream_shifts[engine_of(p, position)],
                 .stage = s->stage[position],
                 .position = position,
                 .file = file,
                 .line = op->location->line,
                 .control = add_control(w, op, first_block),
                 .accesses = {(uint32_t)w->accesses.count, own_accesses(op)},
                 .arguments = {(uint32_t)w->arguments.count, op->arguments.count},
                 .waits = {(uint32_t)w->waits.count, s->first_wait[i + 1] - s->first_wait[i]},
                 .cost = scheduled->cost[position],
                 .alone = p->cost[position],
                 .flops = op->flops,
                 .bytes = op->bytes});
        add_operands(w, op);
        add_fused_parts(w, op);
        add_op_context(w, op);
        add_obstacle(w, t, number, op);
        add_feed(w, op);
        for (uint32_t k = s->first_wait[i]; k < s->first_wait[i + 1]; k++)
            PUSH(w->waits,
                 (struct gkp_wait){issued_at[s->waits.items[k].op],
                                   s->waits.items[k].for_reuse ? GKP_WAIT_REUSE : GKP_WAIT_DATA});
    }
    add_merges(w, scheduled);
    free(issued_at);
}

/* A schedule numbers its streams engine by engine. This finds the block's first stream for each
 * engine, and raises `counts` to the number of streams that it needs there. */
static void find_engines(const struct scheduled_block *block, size_t op_count, uint32_t *firsts,
                         uint32_t *counts)
{
    memset(firsts, 0xff, ENGINE_COUNT * sizeof *firsts);
    firsts[0] = 0;
    for (int pass = 0; pass < 2; pass++)
        for (size_t op = 0; op < op_count; op++) {
            unsigned group = engine_of(&block->input.problem, (uint32_t)op);
            firsts[group] = MIN(firsts[group], block->schedule.stream[op]);
            counts[group] =
                MAX(counts[group], pass * (block->schedule.stream[op] - firsts[group] + 1));
        }
}

void add_target(struct writer *w, struct module *module, const struct scheduler *t,
                enum gkp_backend backend)
{
    w->module = module;
    const struct block *blocks = w->module->blocks.items;
    uint32_t block_count = (uint32_t)w->module->blocks.count,
             name = add_string(w, t->request.machine->name);
    struct gkp_target target = {.name = name,
                                .backend = backend,
                                .objective =
                                    add_string(w, objective_names[t->request.goal.objective]),
                                .in_flight = t->request.goal.in_flight,
                                .streams = {(uint32_t)w->streams.count, 0},
                                .blocks = {(uint32_t)w->blocks.count, block_count}};
    uint32_t counts[ENGINE_COUNT] = {1}, starts[ENGINE_COUNT], shifts[ENGINE_COUNT];
    for (uint32_t i = 0; i < block_count; i++)
        find_engines(&t->blocks[i], blocks[i].ops.count, shifts, counts);
    for (uint32_t group = 0; group < ENGINE_COUNT; group++) {
        starts[group] = target.streams.count;
        target.streams.count += counts[group];
        for (uint32_t i = 0; i < counts[group]; i++)
            PUSH(w->streams, (struct gkp_stream){group % GKP_STREAM_CLASS_COUNT,
                                                 group / GKP_STREAM_CLASS_COUNT});
    }
    add_memory(w, t, &target);
    free(module->buffers.items);
    memset(&module->buffers, 0, sizeof module->buffers);
    for (uint32_t i = 0; i < block_count; i++) {
        find_engines(&t->blocks[i], blocks[i].ops.count, shifts, counts);
        for (uint32_t group = 0; group < ENGINE_COUNT; group++)
            shifts[group] = starts[group] - shifts[group];
        add_block(w, t, i, backend == GKP_CUDA, shifts);
    }
    PUSH(w->targets, target);
    module_free(module);
}
