/* A joined program may read what only its own earlier steps have written. The graph was proved to
 * read nothing undefined before it was joined, but the verifier cannot see inside a kernel. So such
 * a buffer is made to count as written from its first use. */
#include "compiler/ir/edit.h"
#include "compiler/ir/run_sizes.h"
#include "compiler/loop/loops.h"

struct filler {
    struct module *module;
    const bool *needs;
    size_t count;
    uint32_t block;
    uint32_t *seen_in; /* by buffer: one more than the last block that was its home and used it */
    op_list made;
};

static void add_fill(struct filler *f, const struct op *op, uint32_t buffer)
{
    struct module *module = f->module;
    struct op fill = new_op(module, FILL_OP, "fill", op->location);
    struct access all = whole_access(module, buffer, op->location);
    gkrt_type type = module->buffers.items[buffer].type;
    fill.implied = fill.is_hollow = true;
    fill.is_placed = op->is_placed;
    fill.place = op->place;
    fill.cost = 0;
    all.is_padded = module->buffers.items[buffer].padded != NULL;
    append_tensor_argument(module, &fill, all, type, WRITES);
    append_value_argument(module, &fill, integer_expression(module, 0), type);
    PUSH(f->made, fill);
}

/* Nothing was there to read, so its pointer to the whole buffer can stand for writing it. */
static void write_through_pointer(struct module *module, const struct op *op, uint32_t pointer)
{
    for (uint32_t i = 0; i < op->accesses.count; i++)
        if (op_access(module, op, i)->buffer == op_access(module, op, pointer)->buffer)
            edit_access(module, op, i)->mode = WRITES;
}

/* `op` is `outer`, or lies within it. */
static void find_first_uses(struct filler *f, const struct op *outer, const struct op *op)
{
    struct module *module = f->module;
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        const struct access access = *op_access(module, op, i);
        if (access.buffer >= f->count || !f->needs[access.buffer] ||
            f->seen_in[access.buffer] == f->block + 1)
            continue;
        const struct buffer *buffer = &module->buffers.items[access.buffer];
        if (buffer->kind == KIND_TEMP
                ? buffer->block != f->block
                : buffer->kind != GKRT_KIND_OUTPUT || f->block >= module->entry_count)
            continue;
        f->seen_in[access.buffer] = f->block + 1;
        bool is_whole = op == outer && access.box == NONE && !access.uncertain;
        if (is_whole && access.mode == 0)
            write_through_pointer(module, op, i);
        else if (!is_whole || access.mode != WRITES)
            add_fill(f, outer, access.buffer);
    }
    EACH_BODY(body, module, op)
        EACH(inner, module->blocks.items[*body].ops)
            find_first_uses(f, outer, inner);
}

void add_hollow_fills(struct module *module, const bool *needs, size_t count)
{
    if (!memchr(needs, true, count))
        return;
    struct filler f = {module, needs, count, .seen_in = NEW_ARRAY(uint32_t, count)};
    for (; f.block < module->blocks.count; f.block++) {
        f.made = (op_list){0};
        EACH(op, module->blocks.items[f.block].ops) {
            find_first_uses(&f, op, op);
            PUSH(f.made, *op);
        }
        replace_ops(&module->blocks.items[f.block], f.made);
    }
    free(f.seen_in);
}
