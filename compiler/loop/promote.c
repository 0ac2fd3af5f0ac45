/* Moves what a joined program uses again to registers, or to memory that is the team's own. Steps
 * that copy it there and back are added where that is needed. Last, a buffer that a loop moves
 * through is given one pointer, so that the compiler can see which passes touch the same element.
 */
#include "compiler/ir/run_sizes.h"
#include "compiler/loop/fuse.h"
#include "compiler/loop/loops.h"

/* In bytes: for a multiprocessor's threads' rows together, for one thread's, for a block's teams,
 * and for the host's stack. */
enum { ALL_ROWS = 192 << 10, OWN_ROWS = 256, SHARED_BYTES = 44 << 10, STACK_BYTES = 64 << 10 };
enum { LARGEST_ACCUMULATOR = 16 };

struct promoter {
    const struct loop_target *target;
    struct module *module;
    struct pool *pool;
    struct program *p;
    step_list before, after;
    int64_t room;  /* in the space at hand */
    int64_t share; /* of that, for each buffer that fits only at small sizes */
};

static uint32_t add_operand(struct promoter *r, struct operand operand)
{
    POOL_PUSH(r->pool, r->p->operands, operand);
    return (uint32_t)r->p->operands.count - 1;
}

/* `like` gives the axes. */
static void add_copy(struct promoter *r, step_list *list, const struct step *like, struct node to,
                     struct node from)
{
    struct step step = {NEST_STEP, {like->nest.space, .reduced = 0}, .is_sure = true};
    memcpy(step.batch_axes, like->batch_axes, sizeof step.batch_axes);
    gkrt_type type = working_type((gkrt_type)to.bits);
    POOL_PUSH(
        r->pool, step.nest.nodes,
        (struct node){OP_LOAD, type, .source = from.source, .bits = to.bits, .map = from.map});
    POOL_PUSH(
        r->pool, step.nest.nodes,
        (struct node){OP_STORE, type, 1, .source = to.source, .bits = to.bits, .map = to.map});
    map_step(r->target->machine, r->p, &step);
    step.mapping.is_row = like->mapping.is_row;
    POOL_PUSH(r->pool, *list, step);
}

/* A step over the batch, and a node of it with the batch's part of another's map. */
static struct step step_of_batch(const struct program *p, const struct step *step,
                                 struct node *node)
{
    struct step made = {NEST_STEP, .nest.space = p->batch};
    struct index_map given = node->map;
    memset(node->map.steps, 0, sizeof given.steps);
    for (uint32_t axis = 0; axis < p->batch.rank; axis++) {
        made.batch_axes[axis] = (uint8_t)axis;
        node->map.steps[axis] = given.steps[step->batch_axes[axis]];
    }
    return made;
}

static bool may_be_row(const struct promoter *r, const struct step *step)
{
    const struct mapping *m = &step->mapping;
    return step->kind == NEST_STEP && m->items > 1 && m->results == 1 &&
           m->thread_group == r->p->team &&
           m->items <= (int64_t)r->p->team * LANES * MOST_ROW_ROUNDS &&
           !is_in_kernel(r->module, r->p,
                         count_of_axes(r->module, &step->nest.space, m->item_axes));
}

/* Every thread of the team runs such a node. */
static bool is_run_by_all(const struct program *p, const struct step *step, const struct node *node)
{
    const struct mapping *m = &step->mapping;
    return m->results == 1 && (node->in_epilogue ? m->thread_group == p->team : m->items == 1);
}

static bool is_constant_in_team(const struct program *p, const struct step *step,
                                const struct node *node)
{
    bool is = true;
    for (uint32_t axis = 0; axis < step->nest.space.rank; axis++)
        is &= !(own_bits(p, step) >> axis & 1) || node->map.steps[axis] == 0;
    return is;
}

static uint64_t fingerprint_of_items(const struct promoter *r, const struct step *step)
{
    return facts_about(r->module,
                       count_of_axes(r->module, &step->nest.space, step->mapping.item_axes))
        .fingerprint;
}

/* The rows are the steps with as many items as the longest that could be one. */
static void mark_rows(const struct promoter *r)
{
    const struct step *row = NULL;
    EACH(step, r->p->steps)
        if (may_be_row(r, step) && (!row || step->mapping.items > row->mapping.items))
            row = step;
    EACH(step, r->p->steps)
        step->mapping.is_row = row && may_be_row(r, step) &&
                               step->mapping.items == row->mapping.items &&
                               fingerprint_of_items(r, step) == fingerprint_of_items(r, row);
}

static bool meets_another(const struct promoter *r, uint32_t operand)
{
    const struct access *view = &r->p->operands.items[operand].view;
    EACH(other, r->p->operands)
        if (&other->view != view && other->space == GLOBAL_SPACE && holds_data(r->module, view) &&
            ((view->mode | other->view.mode) & WRITES) &&
            accesses_overlap(r->module, view, &other->view))
            return true;
    return false;
}

static bool is_alone(const struct promoter *r, uint32_t operand)
{
    const struct access *view = &r->p->operands.items[operand].view;
    return !meets_another(r, operand) && holds_data(r->module, view) &&
           !moves_in_kernel(r->module, r->p, view);
}

static void keep_in_registers(struct promoter *r, uint32_t operand)
{
    struct program *p = r->p;
    const struct step *first = NULL;
    struct node model;
    bool is_scalar = true, is_row = true, is_reused = false;
    EACH_USE(step, node, p, operand) {
        if (!first) {
            first = step;
            model = *node;
        }
        if (!walk_alike(p, first, &model, step, node) ||
            (node->map.start && is_in_kernel(r->module, p, node->map.start->expression)))
            return;
        is_reused |= step != first || step->loops > 0;
        is_scalar &= is_constant_in_team(p, step, node) &&
                     (node->operation == OP_LOAD || is_run_by_all(p, step, node));
        is_row &= step->mapping.is_row && !node->in_epilogue;
    }
    if (!is_reused || !(is_scalar || is_row) || !is_alone(r, operand))
        return;
    int64_t size = is_scalar ? 1 : GK_DIVIDE_UP(first->mapping.items, LANES * p->team) * LANES,
            bytes = size * MAX(gk_types[model.bits].size, 4);
    if (bytes > r->room)
        return;
    r->room -= bytes;
    const struct operand given = p->operands.items[operand];
    unsigned use = use_of_operand(p, operand);
    struct node kept = {.bits = model.bits};
    kept.source = add_operand(r, (struct operand){given.view, is_scalar ? SCALAR_SPACE : ROW_SPACE,
                                                  size, .within = NONE});
    EACH_USE(step, node, p, operand) {
        node->source = kept.source;
        node->map = kept.map;
    }
    struct step like = is_scalar ? step_of_batch(p, first, &model) : *first;
    if (!given.is_private && !(model.operation == OP_STORE && first->is_sure))
        add_copy(r, &r->before, &like, kept, model);
    if (!given.is_private && (use & WRITES))
        add_copy(r, &r->after, &like, model, kept);
}

static void add_to_start(const struct module *module, struct index_map *map, uint32_t distance)
{
    if (map->start)
        distance = add_multiple_of(module, map->start->expression, 1, distance);
    map->start = run_size_of(module, distance, NULL);
}

static void count_from_buffer(const struct module *module, struct index_map *map,
                              const struct access *view)
{
    const struct shape *padded = module->buffers.items[view->buffer].padded,
                       *array = padded ? array_of_shape(module, padded) : NULL;
    if (view->offset && (array || map->array))
        add_to_start(module, map, present_distance(module, array, (int64_t)view->offset));
    else
        map->offset += (int64_t)view->offset;
    for (uint32_t next = view->dynamic_offset; next != NONE;) {
        struct dynamic_offset term = module->context->dynamic_offsets.items[next];
        add_to_start(module, map,
                     multiply_sizes(module, term.expression,
                                    present_distance(module, array, (int64_t)term.stride)));
        next = term.next;
    }
}

/* Returns the operand for the whole buffer, which all its nodes then use. */
static uint32_t use_whole_buffer(struct promoter *r, uint32_t part)
{
    struct program *p = r->p;
    const struct operand given = p->operands.items[part];
    struct operand all = {whole_access(r->module, given.view.buffer, given.view.location),
                          .within = NONE, .is_whole = true, .is_private = given.is_private};
    all.view.is_padded = r->module->buffers.items[given.view.buffer].padded != NULL;
    uint32_t whole = add_operand(r, all);
    for (uint32_t i = 0; i < whole; i++) {
        struct operand *o = &p->operands.items[i];
        if (o->view.buffer != given.view.buffer || o->space != GLOBAL_SPACE)
            continue;
        EACH_USE(step, node, p, i) {
            count_from_buffer(r->module, &node->map, &o->view);
            node->source = o->within = whole;
        }
    }
    return whole;
}

static void keep_in_team(struct promoter *r, uint32_t whole)
{
    struct program *p = r->p;
    const struct operand given = p->operands.items[whole];
    const struct buffer *buffer = &r->module->buffers.items[given.view.buffer];
    int64_t slice = count_slice(r->module, p, given.view.buffer),
            teams = p->kind == CUDA_CODE ? p->block / p->team : MAX(p->batch_tile, 1),
            bytes = GK_DIVIDE_UP(slice * teams * gk_types[buffer->type].size, 16) * 16;
    bool is_copied = p->kind == CUDA_CODE && p->has_loops && p->team > 1 &&
                     use_of_operand(p, whole) == (READS | WRITES) &&
                     (!buffer->padded || p->batch.rank == 0) && p->batch.rank < GKRT_MAX_RANK;
    struct shape shape = tensor_shape(r->module, given.view.buffer);
    struct operand own = {given.view, TEAM_SPACE, slice, NONE, .present = NONE, .home = whole};
    if (is_copied && buffer->padded && p->is_small != NONE && bytes > r->share &&
        !shape_uses_loop_index(r->module, &shape)) {
        own.present = count_of_axes(r->module, &shape, ~0U);
        own.size = (bytes = r->share) / gk_types[buffer->type].size;
    }
    /* With no batch, the host's stack is no nearer than the arena. */
    bool is_nearer = p->kind == CUDA_CODE || p->batch.rank > 0 || slice <= LANES;
    if (slice == 0 || bytes > r->room || !is_nearer || !(given.is_private || is_copied))
        return;
    r->room -= bytes;
    struct node kept = {.bits = buffer->type}, all = {.source = whole, .bits = buffer->type};
    kept.source = add_operand(r, own);
    struct step like = {0};
    EACH_USE(step, node, p, whole) {
        all.map = node->map;
        like = step_of_batch(p, step, &all);
        node->source = kept.source;
        for (uint32_t axis = 0; axis < p->batch.rank; axis++)
            node->map.steps[step->batch_axes[axis]] = 0;
    }
    if (given.is_private)
        return;
    struct shape *space = &like.nest.space;
    all.map.offset = 0;
    all.map.start = NULL;
    all.map.array = NULL;
    if (slice > 1) {
        all.map.steps[space->rank] = kept.map.steps[space->rank] = 1;
        set_length(r->module, space, space->rank++,
                   buffer->padded ? count_of_axes(r->module, &shape, ~0U)
                                  : integer_expression(r->module, slice),
                   NULL);
    }
    add_copy(r, &r->before, &like, kept, all);
    add_copy(r, &r->after, &like, all, kept);
    struct operand part = {given.view, .within = whole};
    part.view.mode = READS | WRITES;
    add_operand(r, part);
}

static void add_copies(struct promoter *r)
{
    step_list all = r->before;
    POOL_APPEND(r->pool, all, r->p->steps.items, r->p->steps.count);
    POOL_APPEND(r->pool, all, r->after.items, r->after.count);
    r->p->steps = all;
    r->before = r->after = (step_list){0};
}

static bool needs_whole_buffer(const struct promoter *r, uint32_t operand)
{
    const struct operand *o = &r->p->operands.items[operand];
    bool is_shared = r->p->has_loops;
    EACH(other, r->p->operands)
        is_shared |=
            other != o && other->space == GLOBAL_SPACE && other->view.buffer == o->view.buffer;
    return o->within == NONE && use_of_operand(r->p, operand) && holds_data(r->module, &o->view) &&
           (o->is_private || moves_in_kernel(r->module, r->p, &o->view) ||
            (is_shared && (use_of_buffer(r->p, o->view.buffer) & WRITES)));
}

static int64_t count_written_buffers(const struct program *p)
{
    int64_t count = 0;
    EACH(o, p->operands) {
        const struct operand *first = p->operands.items;
        while (first->view.buffer != o->view.buffer)
            first++;
        count += first == o && (use_of_buffer(p, o->view.buffer) & WRITES);
    }
    return count;
}

void promote_operands(const struct loop_target *t, struct program *p)
{
    struct promoter r = {t, t->module, &t->module->context->pool, .p = p};
    uint32_t given = (uint32_t)p->operands.count;
    if (!p->is_joined) {
        for (uint32_t i = 0; i < given; i++)
            if (p->operands.items[i].within == NONE && meets_another(&r, i))
                use_whole_buffer(&r, i);
        return;
    }
    if (p->kind == CUDA_CODE) {
        r.room = MIN(ALL_ROWS / p->block, OWN_ROWS);
        mark_rows(&r);
        for (uint32_t i = 0; i < given; i++)
            keep_in_registers(&r, i);
        add_copies(&r);
    }
    r.room = p->kind == CUDA_CODE ? SHARED_BYTES : STACK_BYTES;
    EACH(step, p->steps)
        if (p->kind == CUDA_CODE && step->nest.reduced && !step->mapping.is_in_rows)
            r.room = SHARED_BYTES - 2 * LARGEST_ACCUMULATOR * p->block;
    int64_t written = count_written_buffers(p);
    r.share = written ? MAX(r.room / written / 64, 1) * 64 : r.room;
    for (uint32_t i = 0; i < given; i++)
        if (needs_whole_buffer(&r, i))
            keep_in_team(&r, use_whole_buffer(&r, i));
    add_copies(&r);
}
