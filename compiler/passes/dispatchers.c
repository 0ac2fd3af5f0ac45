#include "compiler/passes/dispatchers.h"

#include "compiler/toolchain/dispatchers.h"

enum { MOST_REGISTERS = 255 };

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
        const struct kernel *fed = op->feed ? c->module->feeds.items[op->feed - 1].kernel : NULL;
        if (fed) {
            c->uses[fed->number + 1].is_member = true;
            c->uses[fed->number + 1].waits |= launch->release != GKP_PLAIN;
        }
        if (op->kernel)
            c->registers = MAX(c->registers, most_registers(cuda_code_of(c->code, op->kernel)));
    }
}

static void size_shared_memory(const struct scheduler *s, const struct code *code, size_t block,
                               struct merged_launch *launch)
{
    const uint32_t *order = s->blocks[block].schedule.order + launch->ops.first;
    for (uint32_t i = 0; i < launch->ops.count; i++) {
        const struct op *op = &s->module->blocks.items[block].ops.items[order[i]];
        int64_t dynamic;
        if (op->kernel &&
            is_constant_integer(s->module->context, op_launch(s->module, op)->fields[GKP_SHARED],
                                &dynamic))
            launch->shared = MAX(launch->shared,
                                 cuda_code_of(code, op->kernel)->merged_shared + (uint32_t)dynamic);
    }
}

/* Its class's limit, unless a generated kernel, which was not built in time, needs more. */
static uint32_t limit_registers(const struct collector *c, uint8_t class)
{
    uint32_t limit = (uint32_t)LEAST_REGISTERS << class;
    while (limit < c->registers && most_threads_with(2 * limit) >= c->threads)
        limit *= 2;
    return MIN(limit, MOST_REGISTERS);
}

typedef VECTOR(struct dispatcher_request) request_list;

static void add_class(struct scheduler *s, const struct code *code, uint32_t family, uint8_t class,
                      request_list *requests)
{
    const struct ir_context *context = s->module->context;
    struct collector c = {s->module, code,
                          .uses = NEW_ARRAY(struct use, context->used_kernels.count + 1)};
    for (size_t b = 0; b < s->block_count; b++)
        EACH(launch, s->blocks[b].merges)
            if (launch->needs.register_class == class && MAX(launch->needs.family, 1) == family) {
                launch->dispatcher = (uint32_t)(code->dispatchers.count + requests->count);
                collect_launch(&c, &s->module->blocks.items[b], &s->blocks[b].schedule, launch);
            }
    struct dispatcher_request request = {.table_size = c.table_size, limit_registers(&c, class)};
    for (size_t i = 0; i <= context->used_kernels.count; i++)
        if (c.uses[i].is_member)
            PUSH(request.members,
                 (struct member_request){i ? context->used_kernels.items[i - 1] : NULL,
                                         c.uses[i].waits});
    if (request.members.count > 0)
        PUSH(*requests, request);
    free(c.uses);
}

void add_dispatchers(struct scheduler *s, struct code *code)
{
    request_list requests = {0};
    for (uint32_t family = 0; family <= s->module->context->used_kernels.count / FAMILY_SIZE;
         family++)
        for (int size = 0; size < REGISTER_CLASSES; size++)
            add_class(s, code, family + 1, (uint8_t)size, &requests);
    write_dispatchers_of(code, requests.items, requests.count);
    for (size_t b = 0; b < s->block_count; b++)
        EACH(launch, s->blocks[b].merges)
            size_shared_memory(s, code, b, launch);
    EACH(request, requests)
        free(request->members.items);
    free(requests.items);
}
