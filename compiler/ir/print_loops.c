/* Loop nests and programs as text. */
#include <inttypes.h>

#include "compiler/ir/print.h"
#include "compiler/ir/program.h"

enum { MARGIN = 7 };

static void print_length(const struct module *module, const struct shape *shape, uint32_t axis,
                         FILE *out)
{
    fputs("< ", out);
    if (shape->lengths[axis] && !shape->lengths[axis]->text)
        print_scalar(module, shape->lengths[axis]->expression, 0, out);
    else
        fputs(axis_text(shape, axis).text, out);
}

static void print_index_map(const struct module *module, const struct index_map *map, uint32_t rank,
                            FILE *out)
{
    const char *separator = "";
    for (uint32_t axis = 0; axis < rank; axis++) {
        if (map->steps[axis] == 0)
            continue;
        fputs(separator, out);
        if (map->steps[axis] != 1)
            fprintf(out, "%" PRId64 " * ", map->steps[axis]);
        fprintf(out, "i%u", axis);
        separator = " + ";
    }
    if (map->offset || !*separator)
        fprintf(out, "%s%" PRId64, separator, map->offset);
    if (map->start) {
        fputs(" + ", out);
        print_scalar(module, map->start->expression, 0, out);
    }
}

/* An index counts elements from the first of the operand's view. */
static void print_element(const struct module *module, const struct op *op,
                          const struct loop_nest *nest, const struct node *node, FILE *out)
{
    static const char *const spaces[] = {"", "team ", "row ", "scalar "};
    const struct program *p = op->expression->program;
    uint32_t buffer = p ? p->operands.items[node->source].view.buffer
                        : op_access(module, op, (uint32_t)node->source)->buffer;
    fputs(p ? spaces[p->operands.items[node->source].space] : "", out);
    if (buffer != NONE)
        print_buffer_name(module, buffer, out);
    fputc('[', out);
    print_index_map(module, &node->map, nest->space.rank, out);
    if (is_gather(node))
        fprintf(out, " + t%u", node->inputs[0]);
    fputc(']', out);
}

static const char *name_of_operation(int64_t operation)
{
    static const char *const others[] = {
        [OP_BOUND] = "bound",  [OP_CAST] = "cast",   [OP_TO_ODD] = "round_to_odd",
        [OP_ROUND] = "round",  [OP_WHERE] = "where", [OP_REDUCE] = "reduce",
        [OP_ARGMAX] = "argmax"};
    return operation < OP_CONSTANT ? operations[operation].name : others[operation];
}

static void print_node(const struct module *module, const struct op *op,
                       const struct loop_nest *nest, uint32_t number, FILE *out)
{
    const struct node *node = &nest->nodes.items[number];
    if (node->operation == OP_STORE) {
        print_element(module, op, nest, node, out);
        fprintf(out, " = t%u", node->inputs[0]);
        return;
    }
    fprintf(out, "%s t%u = ", gk_types[node->type].name, number);
    if (node->operation == OP_LOAD) {
        print_element(module, op, nest, node, out);
    } else if (node->operation == OP_CONSTANT) {
        fputs(gk_format_element(class_of(node->type) >= FLOATS ? GKRT_F64 : GKRT_I64, &node->bits)
                  .text,
              out);
    } else if (node->operation == OP_VALUE) {
        print_scalar(module, (uint32_t)node->source, 0, out);
    } else if (node->operation == OP_INDEX) {
        print_index_map(module, &node->map, nest->space.rank, out);
    } else {
        fprintf(out, "%s(", name_of_operation(node->operation));
        if (node->operation == OP_REDUCE || node->operation == OP_ROUND)
            fprintf(out, "%s, ",
                    node->operation == OP_ROUND ? gk_types[node->bits].name
                                                : name_of_operation(node->bits));
        for (unsigned i = 0; i < node->input_count; i++)
            fprintf(out, "%st%u", i ? ", " : "", node->inputs[i]);
        if (node->operation == OP_BOUND)
            fprintf(out, ", %" PRId64, node->bits);
        fputc(')', out);
    }
}

static void print_mapping(const struct loop_nest *nest, const struct mapping *m, FILE *out)
{
    if (m->tile[0])
        fprintf(out, "; tiles of %d x %d on i%u and i%u", m->tile[0], m->tile[1], m->tile_axis,
                nest->space.rank - 1);
    if (m->thread_group && m->item_axes)
        fprintf(out, "; %s%d threads", m->is_row ? "a row on " : "", m->thread_group);
    if (m->thread_stride > 1)
        fprintf(out, ", %d apart", m->thread_stride);
    if (m->split_factor > 1)
        fprintf(out, ", in %" PRId64 " blocks", m->split_factor);
    if (m->lanes && m->item_axes)
        fprintf(out, "; %d x %d lanes, %d wide", m->rounds, m->lanes, m->width);
}

static void print_nest(const struct module *module, const struct op *op, const struct step *step,
                       int margin, FILE *out)
{
    const struct loop_nest *nest = &step->nest;
    const struct program *p = op->expression->program;
    fprintf(out, "%*s%s", margin, "", nest->space.rank ? "for" : "once");
    for (uint32_t axis = 0; axis < nest->space.rank; axis++) {
        const uint8_t *batch = p ? memchr(step->batch_axes, (int)axis, p->batch.rank) : NULL;
        fprintf(out, "%s %si%u ", axis ? "," : "", is_reduced(nest, axis) ? "reduced " : "", axis);
        if (batch)
            fprintf(out, "= b%td", batch - step->batch_axes);
        else
            print_length(module, &nest->space, axis, out);
    }
    print_mapping(nest, &step->mapping, out);
    fputc('\n', out);
    for (int in_epilogue = 0, has_heading = false; in_epilogue < 2; in_epilogue++)
        for (uint32_t i = 0; i < nest->nodes.count; i++) {
            if (nest->nodes.items[i].in_epilogue != in_epilogue)
                continue;
            if (in_epilogue && !has_heading)
                fprintf(out, "%*sepilogue\n", margin, "");
            has_heading = in_epilogue;
            fprintf(out, "%*s", margin + 2, "");
            print_node(module, op, nest, i, out);
            fputc('\n', out);
        }
}

static void print_control(const struct module *module, const struct op *op, const struct step *step,
                          FILE *out)
{
    fputs(step->kind == LOOP_STEP ? "repeat " : "if ", out);
    if (step->kind == LOOP_STEP && step->variable != NONE) {
        print_scalar(module, step->variable, 0, out);
        fputs(" in ", out);
    }
    print_scalar(module, step->count, 0, out);
    if (step->nest.nodes.count) {
        fputs(step->is_negated ? ", unless " : ", while ", out);
        print_element(module, op, &step->nest, step->nest.nodes.items, out);
    }
}

static void print_heading(const struct module *module, const struct program *p, FILE *out)
{
    if (!p->is_joined && !p->is_generic && p->shares == NONE)
        return;
    fprintf(out, "%*s%s", MARGIN, "", p->is_generic ? "generic " : "");
    fputs(p->batch.rank ? "batch" : "kernel", out);
    for (uint32_t axis = 0; axis < p->batch.rank; axis++) {
        fprintf(out, "%s b%u ", axis ? "," : "", axis);
        print_length(module, &p->batch, axis, out);
    }
    if (p->team)
        fprintf(out, "; %steams of %d in blocks of %d", p->is_interleaved ? "interleaved " : "",
                p->team, p->block);
    if (p->batch_tile)
        fprintf(out, "; tiles of %d", p->batch_tile);
    if (p->shares != NONE) {
        fputs("; shares: ", out);
        print_scalar(module, p->shares, 0, out);
    }
    fputc('\n', out);
}

void print_loops(const struct module *module, const struct op *op, FILE *out)
{
    const struct program *p = op->expression->program;
    int margin = MARGIN;
    if (!p) {
        print_nest(module, op, &(struct step){NEST_STEP, .nest = op->expression->nest}, margin,
                   out);
        return;
    }
    print_heading(module, p, out);
    EACH(step, p->steps) {
        if (step->waits)
            fprintf(out, "%*sbarrier\n", margin, "");
        margin -= step->kind >= ELSE_STEP ? 2 : 0;
        if (step->kind == NEST_STEP)
            print_nest(module, op, step, margin, out);
        if (step->kind == NEST_STEP || step->kind == END_STEP)
            continue;
        fprintf(out, "%*s%s", margin, "", opens_body(step) ? "" : "else");
        if (opens_body(step))
            print_control(module, op, step, out);
        fputc('\n', out);
        margin += 2;
    }
}
