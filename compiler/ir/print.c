#include "compiler/ir/print.h"

#include <inttypes.h>

#include "compiler/ir/dependencies.h"

enum { DEEPEST_EXPRESSION = 8 }; /* expressions share parts, so their text could be exponential */

static const struct buffer *find_tensor(const struct module *module, uint64_t tensor)
{
    const struct buffer *buffer = module->buffers.items;
    while (buffer->tensor != tensor)
        buffer++;
    return buffer;
}

void print_scalar(const struct module *module, uint32_t number, int depth, FILE *out)
{
    static const char *const names[GKP_OPERATOR_COUNT] = {[GKP_NEGATE] = "-",
                                                          [GKP_ADD] = "+",
                                                          [GKP_SUBTRACT] = "-",
                                                          [GKP_MULTIPLY] = "*",
                                                          [GKP_DIVIDE] = "/",
                                                          [GKP_MINIMUM] = "min",
                                                          [GKP_MAXIMUM] = "max",
                                                          [GKP_LESS] = "<",
                                                          [GKP_LESS_EQUAL] = "<=",
                                                          [GKP_EQUAL] = "==",
                                                          [GKP_NOT_EQUAL] = "!=",
                                                          [GKP_REMAINDER] = "%",
                                                          [GKP_CEILING_DIVIDE] = "cdiv",
                                                          [GKP_SHIFT_LEFT] = "<<",
                                                          [GKP_SHIFT_RIGHT] = ">>",
                                                          [GKP_BIT_AND] = "&",
                                                          [GKP_BIT_OR] = "|",
                                                          [GKP_BIT_XOR] = "^",
                                                          [GKP_REQUIRE] = "require",
                                                          [GKP_SELECT] = "select"};
#define NAME(name) #name,
    static const char *const functions[] = {GKP_FUNCTIONS(NAME)};
    const struct scalar_expression *e = &module->context->expressions.items[number];
    bool is_unary = e->operation == GKP_APPLY && !gk_takes_two(e->bits % GKP_IN_F32);
    int count = is_unary ? 1 : gk_operand_count(e->operation);
    if (e->operation == GKP_INTEGER) {
        fprintf(out, "%" PRId64, (int64_t)e->bits);
    } else if (e->operation == GKP_REAL) {
        fputs(gk_format_element(GKRT_F64, &e->bits).text, out);
    } else if (e->operation == GKP_SCALAR) {
        fputs(find_tensor(module, e->bits)->name, out);
    } else if (e->operation == GKP_INDEX) {
        fprintf(out, "index%%%u", number);
    } else if (depth == DEEPEST_EXPRESSION) {
        fputs("...", out);
    } else {
        const char *name = e->operation == GKP_CAST    ? gk_types[e->bits].name
                           : e->operation == GKP_APPLY ? functions[e->bits % GKP_IN_F32]
                                                       : names[e->operation];
        bool is_infix = count == 2 && (*name < 'a' || *name > 'z');
        fprintf(out, "%s(", is_infix ? "" : name);
        for (int i = 0; i < count; i++) {
            if (i > 0)
                fprintf(out, is_infix ? " %s " : "%.0s, ", name);
            print_scalar(module, e->operands[i], depth + 1, out);
        }
        fputc(')', out);
    }
}

static void print_place(uint8_t place, FILE *out)
{
    if (place < GKP_MAX_DEVICES)
        fprintf(out, " on device %u", place);
    else
        fputs(place == GKP_PINNED ? " on pinned" : " on host", out);
}

void print_buffer_name(const struct module *module, uint32_t buffer, FILE *out)
{
    const struct buffer *b = &module->buffers.items[buffer];
    fputs(visible_text(b->name).text, out);
    if (b->kind == KIND_TEMP || b->is_constant_clone)
        fprintf(out, "%%%u", buffer);
}

void print_block_name(const struct module *module, uint32_t block, FILE *out)
{
    if (module->blocks.items[block].parent == NONE)
        fprintf(out, "entry %s", module->blocks.items[block].name);
    else
        fprintf(out, "body %u", block);
}

static void print_buffer(const struct module *module, uint32_t number, FILE *out)
{
    const struct buffer *b = &module->buffers.items[number];
    struct shape shape = buffer_shape(module, number);
    fprintf(out, "  %s ", kind_names[b->kind]);
    print_buffer_name(module, number, out);
    fprintf(out, ": %s", b->is_token ? "token" : shape_text(b->type, &shape).text);
    if (b->has_home || is_placed(module))
        print_place(b->place, out);
    fputc('\n', out);
}

static void print_access(const struct module *module, const struct access *access, FILE *out)
{
    static const char *const modes[] = {"pointer", "in", "out", "inout"};
    if (access->buffer == NONE) {
        fputs(is_absent(access) ? "none" : "empty", out);
        return;
    }
    fprintf(out, "%s%s ", access->uncertain && (access->mode & WRITES) ? "maybe " : "",
            access->mode & SCRATCH ? "scratch" : modes[access->mode]);
    print_buffer_name(module, access->buffer, out);
    int64_t whole[2 * GKRT_MAX_RANK];
    size_t rank = access->box == NONE ? 0 : whole_box(module, access->buffer, whole);
    const int64_t *box = access_box(module, access, whole);
    for (size_t axis = 0; axis < rank; axis++)
        fprintf(out, "%s%" PRId64 ":%" PRId64 "%s", axis ? ", " : "[", box[2 * axis],
                box[2 * axis + 1], axis + 1 == rank ? "]" : "");
    for (uint32_t next = access->dynamic_offset; next != NONE;) {
        const struct dynamic_offset *term = &module->context->dynamic_offsets.items[next];
        fprintf(out, next == access->dynamic_offset ? " at %" PRIu64 " * " : " + %" PRIu64 " * ",
                term->stride);
        print_scalar(module, term->expression, 0, out);
        next = term->next;
    }
}

/* Arguments in their order, and then the accesses that are not an argument's first. */
static void print_operands(const struct module *module, const struct op *op, FILE *out)
{
    bool *is_printed = NEW_ARRAY(bool, own_accesses(op));
    const char *separator = "";
    fputc('(', out);
    for (uint32_t i = 0; i < op->arguments.count; i++, separator = ", ") {
        const struct argument *argument = &module->arguments.items[op->arguments.first + i];
        fputs(separator, out);
        if (argument->is_tensor) {
            print_access(module, op_access(module, op, argument->index), out);
            is_printed[argument->index] = true;
        } else {
            print_scalar(module, argument->index, 0, out);
        }
    }
    for (uint32_t i = 0; i < own_accesses(op); i++)
        if (!is_printed[i]) {
            fputs(separator, out);
            print_access(module, op_access(module, op, i), out);
            separator = ", ";
        }
    fputc(')', out);
    free(is_printed);
}

static void print_launch(const struct module *module, const struct launch *launch, FILE *out)
{
    static const char *const before[GKP_LAUNCH_FIELDS] = {" <<<(", ", ", ", ", "), (",
                                                          ", ",    ", ", "), "};
    for (int i = 0; i < GKP_LAUNCH_FIELDS; i++) {
        fputs(before[i], out);
        print_scalar(module, launch->fields[i], 0, out);
    }
    fprintf(out, ">>>%s", launch->cooperative ? " cooperative" : "");
    if (launch->cluster[0])
        fprintf(out, " cluster (%u, %u, %u)", launch->cluster[0], launch->cluster[1],
                launch->cluster[2]);
}

static void print_control(const struct module *module, const struct op *op, FILE *out)
{
    const struct control *control = &module->controls.items[op->control];
    if (control->flags & IS_NEGATED)
        fputs(" negated", out);
    if (op->kind == LOOP_OP && control->variable != NONE)
        fprintf(out, " counts index%%%u", control->variable);
    EACH_BODY(body, module, op)
        fprintf(out, " %s body %u", body == control->bodies ? "runs" : "else", *body);
    if (control->message)
        fprintf(out, " \"%s\"", visible_text(control->message).text);
}

void print_op(const struct module *module, const struct op *op, FILE *out)
{
    static const char *const kinds[] = {
        [OPAQUE_OP] = "op", [KERNEL_OP] = "call",   [COPY_OP] = "copy",  [FILL_OP] = "fill",
        [LOOP_OP] = "loop", [BRANCH_OP] = "branch", [CHECK_OP] = "check"};
    fputs(op->expression && !op->kernel ? "nest" : kinds[op->kind], out);
    if (op->kind <= KERNEL_OP || (op->kind == COPY_OP && strcmp(op->name, "copy") != 0))
        fprintf(out, " %s", visible_text(op->name).text);
    print_operands(module, op, out);
    if (op->launch != NONE)
        print_launch(module, op_launch(module, op), out);
    if (op->control != NONE)
        print_control(module, op, out);
    if (op->is_placed || is_placed(module))
        print_place(op->place, out);
    if (op->cost != NO_COST && op->control == NONE)
        fprintf(out, " cost %s", time_text(op->cost).text);
    if (op->busy > 0)
        fprintf(out, " busy %s", time_text((uint64_t)op->busy).text);
    fprintf(out, "%s%s%s%s", op->effect && op->kind != CHECK_OP ? " effect" : "",
            op->by_host ? " by-host" : "", op->is_coherence_copy ? " coherence" : "",
            op->is_for_limit ? " for-limit" : "");
}

static void print_predecessors(const struct dependencies *dependencies, uint32_t node, FILE *out)
{
    const char *separator = " after ";
    EACH_IN_ROW(other, dependencies->before, node) {
        fprintf(out, "%s%u", separator, *other);
        separator = ", ";
    }
}

static void print_block(const struct module *module, uint32_t number, FILE *out)
{
    const struct block *block = &module->blocks.items[number];
    const struct dependencies *dependencies =
        module->dependencies ? &module->dependencies[number] : NULL;
    print_block_name(module, number, out);
    fputc('\n', out);
    for (uint32_t i = 0; i < block->ops.count; i++) {
        const struct op *op = &block->ops.items[i];
        fprintf(out, "%3u: ", i);
        print_op(module, op, out);
        if (dependencies)
            print_predecessors(dependencies, i, out);
        fprintf(out, "  # %s:%u\n", visible_text(op->location->source->label).text,
                op->location->line);
        for (uint32_t k = own_accesses(op); k < op->accesses.count; k++) {
            fputs(k == own_accesses(op) ? "       inside: " : ", ", out);
            print_access(module, op_access(module, op, k), out);
            fputs(k + 1 == op->accesses.count ? "\n" : "", out);
        }
        if (op->expression && !op->kernel)
            print_loops(module, op, out);
    }
    for (uint32_t i = (uint32_t)block->ops.count; dependencies && i < dependencies->node_count;
         i++) {
        fprintf(out, "%3u: join", i);
        print_predecessors(dependencies, i, out);
        fputc('\n', out);
    }
}

/* Temporaries that no op uses any more are left out. */
void print_module(const struct module *module, FILE *out)
{
    static const char *const levels[] = {"source", "fused", "lowered", "placed"};
    bool *is_used = NEW_ARRAY(bool, module->buffers.count);
    EACH(block, module->blocks)
        EACH(op, block->ops)
            EACH_ACCESS(access, module, op)
                if (access->buffer != NONE)
                    is_used[access->buffer] = true;
    fprintf(out, "%s module\n", levels[module->level]);
    for (uint32_t i = 0; i < module->buffers.count; i++)
        if (is_used[i] || module->buffers.items[i].kind != KIND_TEMP)
            print_buffer(module, i, out);
    EACH(replica, module->replicas)
        if (is_used[replica->buffer] && replica->buffer != replica->family) {
            fputs("  replica ", out);
            print_buffer_name(module, replica->buffer, out);
            fputs(" of ", out);
            print_buffer_name(module, replica->family, out);
            fprintf(out, ", from %" PRIu64 " along axis %u\n", replica->first, replica->axis);
        }
    for (uint32_t i = 0; i < module->blocks.count; i++)
        print_block(module, i, out);
    free(is_used);
}
