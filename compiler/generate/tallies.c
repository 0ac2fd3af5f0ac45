/* A reduction that blocks share counts them in a word that it leaves at 0, so one fill serves all
 * of an entry's. A gather that fails sets a word, which is checked before the graph's own checks
 * and as the entry ends: nothing else has to wait for that, since the gather touches no memory that
 * it should not. */
#include "compiler/generate/lower.h"

struct access take_from_tally(struct lowerer *l, const struct op *op, uint32_t gather,
                              int64_t count)
{
    uint32_t entry = l->graph->blocks.items[l->block].entry;
    struct tally *tally = NULL;
    EACH(other, l->tallies)
        if (other->entry == entry && other->gather == gather &&
            other->like.location == op->location)
            tally = other;
    if (!tally) {
        uint32_t buffer =
            new_line_buffer(l, gather == NONE ? "(counters)" : "(out of range)", op, GKRT_U32, 1);
        l->graph->buffers.items[buffer].block = entry;
        l->graph->buffers.items[buffer].is_counters = gather == NONE;
        PUSH(l->tallies, (struct tally){entry, gather, *op, buffer, 0});
        tally = &l->tallies.items[l->tallies.count - 1];
    }
    tally->count += count;
    struct buffer *buffer = &l->graph->buffers.items[tally->buffer];
    buffer->size = (uint64_t)tally->count * sizeof(uint32_t);
    buffer->layout = intern_layout(l->graph, &(struct gkp_axis){(uint64_t)tally->count, 1}, 1);
    return stretch_of(l->graph, tally->buffer, tally->count - count, count, op);
}

/* Returns the buffer of one word that is set if any of them is. */
static uint32_t gather_flags(struct lowerer *l, struct tally tally)
{
    struct graph *graph = l->graph;
    struct formula any = {{1, {tally.count}}, .reduced = 1};
    uint32_t result = new_line_buffer(l, "(out of range)", &tally.like, GKRT_U32, 1);
    add_node(&any, (struct node){OP_LOAD, GKRT_U32, .bits = GKRT_U32, .walk.steps = {1}});
    add_node(&any, (struct node){OP_REDUCE, GKRT_U32, 1, true, {0}, .bits = OP_MAXIMUM});
    add_node(&any, (struct node){OP_STORE, GKRT_U32, 1, true, {1}, 1, .bits = GKRT_U32});
    struct op op = start_op(graph, &tally.like, GKP_KERNEL);
    op.name = "(out of range)";
    op.expression = new_array_op(graph, &any, 0);
    pass_tensor(graph, &op, stretch_of(graph, tally.buffer, 0, tally.count, &op), GKRT_U32,
                GKP_READ);
    pass_tensor(graph, &op, stretch_of(graph, result, 0, 1, &op), GKRT_U32, GKP_WRITE);
    lower_op(l, &op, 0);
    free(any.nodes.items);
    return result;
}

static void add_check(struct lowerer *l, const struct tally *tally, uint32_t flag)
{
    struct graph *graph = l->graph;
    const struct gather *gather = &graph->gathers.items[tally->gather];
    const struct place *place = gather->place;
    struct op op = start_op(graph, &(struct op){.name = "check", .place = place}, GKP_CHECK);
    op.effect = op.guards = true;
    op.control = (uint32_t)graph->controls.count;
    const char *message =
        pool_format(&graph->pool,
                    gather->is_exponent ? "the exponent '%.*s' is negative, and an integer has no "
                                          "negative powers; make the base a float"
                                        : "the index '%.*s' is out of range",
                    (int)MIN(place->length, 60), place->source->text + place->offset);
    PUSH(graph->controls, (struct control){{NONE, NONE}, NONE, 0, GKP_CONTROL_NEGATED, message});
    struct access no_frame = stretch_of(graph, NONE, 0, 0, &op);
    no_frame.box = NONE;
    pass_value(graph, &op, constant_expression(graph, gk_integer(1)), GKRT_I64);
    pass_tensor(graph, &op, stretch_of(graph, flag, 0, 1, &op), GKRT_U32, GKP_READ);
    pass_tensor(graph, &op, no_frame, GKRT_U8, GKP_WRITE | GKP_SCRATCH);
    PUSH(l->made.ops, op);
}

static bool uses_buffer(const struct graph *graph, const struct op *op, uint32_t buffer)
{
    bool uses = false;
    for (uint32_t i = 0; i < own_accesses(op); i++)
        uses |= op_access(graph, op, i)->buffer == buffer;
    EACH_BODY(body, graph, op)
        EACH(inner, graph->blocks.items[*body].ops)
            uses = uses || uses_buffer(graph, inner, buffer);
    return uses;
}

/* Those that the ops of `made` from `first` on have done. */
static void check_gathers(struct lowerer *l, size_t first)
{
    size_t end = l->made.ops.count;
    for (size_t i = 0; i < l->tallies.count; i++) {
        struct tally tally = l->tallies.items[i];
        bool is_used = false;
        for (size_t k = first; tally.entry == l->block && tally.gather != NONE && k < end; k++)
            is_used = is_used || uses_buffer(l->graph, &l->made.ops.items[k], tally.buffer);
        if (is_used)
            add_check(l, &tally, tally.count > 1 ? gather_flags(l, tally) : tally.buffer);
    }
}

static void settle_entry(struct lowerer *l)
{
    struct graph *graph = l->graph;
    struct block *block = &graph->blocks.items[l->block], start = {0};
    size_t unchecked = 0;
    l->made = (struct block){0};
    EACH(op, block->ops) {
        if (op->tag == GKP_CHECK) {
            check_gathers(l, unchecked);
            unchecked = l->made.ops.count;
        }
        PUSH(l->made.ops, *op);
    }
    check_gathers(l, unchecked);
    EACH(tally, l->tallies) {
        if (tally->entry != l->block)
            continue;
        struct op fill = start_op(graph, &tally->like, GKP_FILL);
        fill.name = "fill";
        fill.bytes = (double)tally->count * sizeof(uint32_t);
        pass_tensor(graph, &fill, stretch_of(graph, tally->buffer, 0, tally->count, &fill),
                    GKRT_U32, GKP_WRITE);
        pass_value(graph, &fill, constant_expression(graph, gk_integer(0)), GKRT_U32);
        PUSH(start.ops, fill);
    }
    APPEND(start.ops, l->made.ops.items, l->made.ops.count);
    free(l->made.ops.items);
    free(block->ops.items);
    block->ops = start.ops;
}

void settle_tallies(struct lowerer *l)
{
    for (l->block = 0; l->tallies.count > 0 && l->block < l->graph->entry_count; l->block++)
        settle_entry(l);
}
