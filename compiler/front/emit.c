/* Appends ops, with their arguments, accesses and costs, to the current block. */
#include <math.h>

#include "compiler/front/elaborator.h"

static struct op *current_op(const struct elaborator *e)
{
    const struct block *block = &e->module->blocks.items[e->block];
    return &block->ops.items[block->ops.count - 1];
}

void enter_call_chain(struct elaborator *e, struct call_chain link)
{
    struct call_chain *kept = e->spare_links;
    if (kept) {
        e->spare_links = kept->outer;
    } else {
        kept = POOL_NEW(&e->module->context->pool, struct call_chain);
        e->bytes_for_notes += sizeof link;
    }
    link.outer = e->diagnostics->calls;
    link.outer_pass = link.outer ? link.outer->pass : 0;
    *(e->diagnostics->calls = kept) = link;
    e->unused_links++;
}

/* Only ops keep a link, so one without any serves again. */
void leave_call_chain(struct elaborator *e)
{
    struct call_chain *link = e->diagnostics->calls;
    e->diagnostics->calls = link->outer;
    if (e->unused_links == 0)
        return;
    e->unused_links--;
    link->outer = e->spare_links;
    e->spare_links = link;
}

/* Later passes report places too, and need the calls of defs and the passes that led there. */
static const struct location *with_calls(struct elaborator *e, const struct location *location)
{
    if (!e->diagnostics->calls)
        return location;
    struct location *copy = POOL_NEW(&e->module->context->pool, struct location);
    *copy = *location;
    copy->calls = e->diagnostics->calls;
    copy->pass = copy->calls->pass;
    e->unused_links = 0;
    e->bytes_for_notes += e->expansion ? 0 : sizeof *copy;
    return copy;
}

struct op *begin_op(struct elaborator *e, enum op_kind kind, const char *name,
                    const struct location *location)
{
    struct module *module = e->module;
    e->op_count++;
    PUSH(module->blocks.items[e->block].ops,
         (struct op){.kind = kind,
                     .is_placed = e->is_placed,
                     .place = e->place,
                     .name = name,
                     .location = with_calls(e, location),
                     .launch = NONE,
                     .control = NONE,
                     .accesses = {(uint32_t)module->accesses.count, 0},
                     .arguments = {(uint32_t)module->arguments.count, 0},
                     .cost = NO_COST});
    return current_op(e);
}

static void protect_pending_reads(struct elaborator *e, const struct view *written)
{
    for (size_t i = 0; i < e->pending_at_call; i++) {
        const struct pending_read *read = &e->pending.items[i];
        if (views_overlap(e, &read->view, written)) {
            report_error(e->diagnostics, read->location,
                         "'%.*s' is changed by a later call in the same expression; give that call "
                         "a statement of its own",
                         QUOTE(read->location));
            e->pending_at_call = 0;
        }
    }
}

void add_access(struct elaborator *e, const struct view *view, unsigned mode,
                const struct location *location)
{
    if (mode & WRITES)
        protect_pending_reads(e, view);
    struct module *module = e->module;
    struct op *op = current_op(e);
    const struct buffer *buffer = buffer_of(e, view);
    struct shape shape = view_shape(view);
    struct access access = {.buffer = view->buffer,
                            .layout = buffer->layout,
                            .box = NONE,
                            .dynamic_offset = NONE,
                            .rank = (uint8_t)view->rank,
                            .mode = (uint8_t)mode,
                            .argument = op->kind == OPAQUE_OP ? GKP_NO_INDEX
                                                              : (uint16_t)(op->arguments.count - 1),
                            .location = e->expansion ? with_calls(e, location) : location};
    bool whole = is_whole(e, view);
    buffer_of(e, view)->is_blank &= !whole || !(mode & WRITES);
    if (!whole || view->rank != buffer->rank) {
        struct axis axes[GKRT_MAX_RANK];
        for (uint32_t i = 0; i < view->rank; i++)
            axes[i] = (struct axis){(uint64_t)shape.extents[i], (uint64_t)view_stride(e, view, i)};
        access.layout = intern_layout(module->context, axes, view->rank);
    }
    if (element_count(&shape) == 0) {
        access.buffer = buffer->size ? NONE : view->buffer;
    } else if (!whole) {
        access.offset = (uint64_t)view_offset(e, view);
        access.dynamic_offset = dynamic_offset_of(e, view);
        access.uncertain = access.dynamic_offset != NONE;
        access.box = (uint32_t)module->edges.count;
        for (uint32_t i = 0; i < buffer->rank; i++) {
            PUSH(module->edges, view->lo[i]);
            PUSH(module->edges, view->hi[i] + view->slack[i]);
        }
    }
    if (view->tensor)
        view->tensor->untouched = false;
    note_tensor_use(e, op, view, mode, location);
    int passes = ((mode & READS) != 0) + ((mode & WRITES) != 0);
    op->bytes += (double)element_count(&shape) * gk_types[buffer->type].size * passes;
    op->accesses.count++;
    PUSH(module->accesses, access);
}

void add_tensor_argument(struct elaborator *e, const struct view *view, unsigned mode,
                         const struct location *location)
{
    struct op *op = current_op(e);
    PUSH(e->module->arguments,
         (struct argument){op->accesses.count, buffer_of(e, view)->type, true, GKP_NO_INDEX});
    op->arguments.count++;
    add_access(e, view, mode, location);
}

/* To the plan it is an empty view. With no mode, it is neither read nor written. */
void add_null_argument(struct elaborator *e, gkrt_type type, unsigned mode,
                       const struct location *location)
{
    struct op *op = current_op(e);
    struct access access = {.buffer = NONE,
                            .layout = intern_layout(e->module->context, &(struct axis){0, 1}, 1),
                            .box = NONE,
                            .dynamic_offset = NONE,
                            .rank = 1,
                            .mode = (uint8_t)mode,
                            .argument = (uint16_t)op->arguments.count,
                            .location = location};
    PUSH(e->module->arguments,
         (struct argument){op->accesses.count, (uint8_t)type, true, GKP_NO_INDEX});
    PUSH(e->module->accesses, access);
    op->arguments.count++;
    op->accesses.count++;
}

void add_value_argument(struct elaborator *e, gkrt_type type, const struct value *value)
{
    uint32_t expression = expression_of(e, value);
    PUSH(e->module->arguments, (struct argument){expression, (uint8_t)type, false, GKP_NO_INDEX});
    current_op(e)->arguments.count++;
}

struct op *emit_copy(struct elaborator *e, const struct view *to, const struct view *from,
                     const struct location *location, const struct location *source)
{
    struct op *op = begin_op(e, COPY_OP, "copy", location);
    add_tensor_argument(e, to, WRITES, location);
    add_tensor_argument(e, from, READS, source);
    return op;
}

struct op *emit_fill(struct elaborator *e, const struct view *to, const struct value *value,
                     const struct location *location)
{
    struct op *op = begin_op(e, FILL_OP, "fill", location);
    add_tensor_argument(e, to, WRITES, location);
    add_value_argument(e, buffer_of(e, to)->type, value);
    return op;
}

bool take_clause(struct elaborator *e, const struct clause *clause, size_t least, size_t most,
                 const struct clause **slot)
{
    const char *keyword = clause->keyword.name->text;
    if (*slot)
        return ERROR(e, &clause->keyword.location, "'%s' is given twice", keyword);
    *slot = clause;
    if (clause->label.name || clause->values.count < least || clause->values.count > most)
        return ERROR(e, &clause->location, "'%s' takes %s", keyword,
                     most == 0   ? "no value"
                     : most == 1 ? "one value"
                                 : "one to three values");
    return true;
}

/* An estimate that depends on a scalar uses the scalar's declared value. */
static bool evaluate_estimate(struct elaborator *e, const struct clause *clause, bool duration,
                              double *estimate)
{
    const struct expression *x = clause->values.first;
    struct value value;
    if (!(duration ? evaluate(e, x, &value) : evaluate_number(e, x, &value)))
        return false;
    *estimate = value.number.kind == GK_FAULT ? 0 : gk_as_real(value.number);
    if (duration && value.kind != VALUE_DURATION && (value.kind == VALUE_STRING || *estimate != 0))
        return ERROR(e, &x->location, "a cost needs a unit: ns, us, ms or s");
    if (value.expression != NONE && !(*estimate >= 0))
        *estimate = 0;
    if (!(*estimate >= 0) || isinf(*estimate))
        return ERROR(e, &x->location, "'%s' must be finite and not negative",
                     clause->keyword.name->text);
    return !duration || *estimate <= (double)GKP_MAX_PICOSECONDS ||
           ERROR(e, &x->location, "a cost is at most 53 days");
}

bool evaluate_costs(struct elaborator *e, const struct cost_clauses *clauses, struct op *op)
{
    double picoseconds, threads = 0, tensor_cores = 0;
    if (clauses->tensor_cores && !evaluate_estimate(e, clauses->tensor_cores, false, &tensor_cores))
        return false;
    op->uses_tensor_cores = tensor_cores != 0;
    if (clauses->threads && !evaluate_estimate(e, clauses->threads, false, &threads))
        return false;
    op->threads = (float)threads;
    if (clauses->cost) {
        if (!evaluate_estimate(e, clauses->cost, true, &picoseconds))
            return false;
        op->cost = (uint64_t)(picoseconds + 0.5);
    }
    return (!clauses->flops || evaluate_estimate(e, clauses->flops, false, &op->flops)) &&
           (!clauses->bytes || evaluate_estimate(e, clauses->bytes, false, &op->bytes));
}
