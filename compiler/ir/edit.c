#include "compiler/ir/edit.h"

struct op new_op(const struct module *module, enum op_kind kind, const char *name,
                 const struct location *location)
{
    return (struct op){kind,
                       .name = name,
                       .location = location,
                       .launch = NONE,
                       .control = NONE,
                       .accesses = {(uint32_t)module->accesses.count, 0},
                       .arguments = {(uint32_t)module->arguments.count, 0},
                       .cost = NO_COST};
}

void append_access(struct module *module, struct op *op, struct access access)
{
    PUSH(module->accesses, access);
    op->accesses.count++;
}

void append_tensor_argument(struct module *module, struct op *op, struct access access,
                            gkrt_type type, unsigned mode)
{
    PUSH(module->arguments,
         (struct argument){op->accesses.count, (uint8_t)type, true, GKP_NO_INDEX});
    access.mode = (uint8_t)mode;
    access.argument = (uint16_t)op->arguments.count++;
    append_access(module, op, access);
}

void append_value_argument(struct module *module, struct op *op, uint32_t expression,
                           gkrt_type type)
{
    PUSH(module->arguments, (struct argument){expression, (uint8_t)type, false, GKP_NO_INDEX});
    op->arguments.count++;
}

void clone_accesses(struct module *module, struct op *op)
{
    APPEND(module->accesses, op_access(module, op, 0), op->accesses.count);
    op->accesses.first = (uint32_t)module->accesses.count - op->accesses.count;
}

void replace_ops(struct block *block, op_list ops)
{
    free(block->ops.items);
    block->ops = ops;
}

uint32_t add_temporary_like(struct module *module, uint32_t buffer, gkrt_type type,
                            const struct shape *shape, uint8_t place, uint32_t block)
{
    struct buffer original = module->buffers.items[buffer];
    uint32_t made = add_buffer(module,
                               (struct buffer){original.name, original.location, KIND_TEMP,
                                               (uint8_t)type, .place = place, .block = block},
                               shape);
    module->buffers.items[made].alignment = original.alignment;
    return made;
}
