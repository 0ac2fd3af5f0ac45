#include "compiler/passes/dispatchers.h"

#include "compiler/toolchain/dispatchers.h"

/* Arguments that a kernel read as constants take registers in a dispatcher. */
enum { LEAST_REGISTERS = 32, MOST_REGISTERS = 255, SPARE_REGISTERS = 4, UNKNOWN_REGISTERS = 60 };

struct use {
    bool is_member, waits;
};

struct collector {
    const struct module *module;
    const struct code *code;
    struct use *uses; /* copies and fills, and then by kernel */
    uint32_t table_size, threads, registers;
};

static void collect_launch(struct collector *c, const struct block *block,
                           const struct schedule *schedule, struct merged_launch *launch)
{
    c->table_size = MAX(c->table_size, table_size_of(launch->needs));
    c->threads = MAX(c->threads, launch->needs.threads);
    for (uint32_t i = 0; i < launch->ops.count; i++) {
        const struct op *op = &block->ops.items[schedule->order[launch->ops.first + i]];
        struct use *use = &c->uses[op->kernel ? op->kernel->number + 1 : 0];
        use->is_member = true;
        use->waits |= launch->release != GKP_PLAIN;
        if (!op->kernel)
            continue;
        const struct kernel_code *built = cuda_code_of(c->code, op->kernel);
        uint32_t registers = most_registers(built);
        int64_t dynamic;
        is_constant_integer(c->module->context, op_launch(c->module, op)->fields[GKP_SHARED],
                            &dynamic);
        launch->shared = MAX(launch->shared, built->merged_shared + (uint32_t)dynamic);
        c->registers = MAX(c->registers, registers ? registers : UNKNOWN_REGISTERS);
    }
}

/* The next limit at which occupancy falls, but few enough for the largest block. */
static uint32_t limit_registers(const struct collector *c)
{
    uint32_t limit = LEAST_REGISTERS;
    while (limit < c->registers + SPARE_REGISTERS && most_threads_with(2 * limit) >= c->threads)
        limit *= 2;
    return MIN(limit, MOST_REGISTERS);
}

static void add_class(struct scheduler *s, struct code *code, uint8_t class)
{
    const struct ir_context *context = s->module->context;
    struct collector c = {s->module, code,
                          .uses = NEW_ARRAY(struct use, context->used_kernels.count + 1)};
    for (size_t b = 0; b < s->block_count; b++)
        EACH(launch, s->blocks[b].merges)
            if (launch->needs.register_class == class) {
                launch->dispatcher = (uint32_t)code->dispatchers.count;
                collect_launch(&c, &s->module->blocks.items[b], &s->blocks[b].schedule, launch);
            }
    struct dispatcher_request request = {.table_size = c.table_size, limit_registers(&c)};
    for (size_t i = 0; i <= context->used_kernels.count; i++)
        if (c.uses[i].is_member)
            PUSH(request.members,
                 (struct member_request){i ? context->used_kernels.items[i - 1] : NULL,
                                         c.uses[i].waits});
    if (request.members.count > 0)
        add_dispatcher(code, &request);
    free(request.members.items);
    free(c.uses);
}

void add_dispatchers(struct scheduler *s, struct code *code)
{
    for (uint8_t class = 0; class < REGISTER_CLASSES; class ++)
        add_class(s, code, class);
}
