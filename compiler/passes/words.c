/* Lists what varies among an op's arguments, in the order in which its fed form takes it. */
#include "compiler/ir/run_sizes.h"
#include "compiler/passes/feeds.h"

/* How many bytes it is from where the plan puts it, with no shift. */
static uint32_t find_displacement(const struct module *module, const struct access *access,
                                  gkrt_type type)
{
    uint32_t zero = integer_expression(module, 0);
    if (!holds_data(module, access))
        return zero;
    const struct shape *padded = module->buffers.items[access->buffer].padded,
                       *array = padded ? array_of_shape(module, padded) : NULL;
    int64_t offset = array ? (int64_t)access->offset : 0;
    uint32_t sum = add_multiple_of(module, present_distance(module, array, offset), -1,
                                   integer_expression(module, offset));
    for (uint32_t next = access->dynamic_offset; next != NONE;) {
        struct dynamic_offset term = module->context->dynamic_offsets.items[next];
        uint32_t stride = present_distance(module, array, (int64_t)term.stride);
        sum = add_multiple_of(module, sum, 1, multiply_sizes(module, term.expression, stride));
        next = term.next;
    }
    return add_multiple_of(module, zero, gk_types[type].size, sum);
}

static struct gkp_word word_of(const struct module *module, const struct op *op, uint32_t i)
{
    const struct argument *a = &module->arguments.items[op->arguments.first + i];
    return a->is_tensor ? (struct gkp_word){find_displacement(
                                                module, op_access(module, op, a->index), a->type),
                                            GKRT_I64, (uint16_t)i}
                        : (struct gkp_word){a->index, a->type, (uint16_t)i};
}

static bool list_kernel_words(struct pool *pool, const struct module *module, const struct op *op,
                              struct op_words *found)
{
    const struct kernel *kernel = op->kernel;
    const struct launch launch = *op_launch(module, op);
    struct loading *l = &found->loading;
    for (uint32_t first = 0; first < kernel->parameter_count;
         first = next_passed(kernel, first), l->parameter_count++)
        for (uint32_t i = first; i < next_passed(kernel, first); i++) {
            const struct kernel_parameter *p = &kernel->parameters[i];
            struct gkp_word word = word_of(module, op, i);
            if (is_constant_number(module, word.expression))
                continue;
            POOL_PUSH(pool, found->words, word);
            POOL_PUSH(pool, l->loads,
                      (struct ptx_load){l->parameter_count, p->offset, parameter_size(p),
                                        p->mode != MODE_VALUE});
        }
    for (int i = 0; i < GKP_LAUNCH_FIELDS; i++) {
        if (i >= GKP_BLOCK && !is_constant_number(module, launch.fields[i]))
            return false;
        l->loads_grid |= !is_constant_number(module, launch.fields[i]);
    }
    for (int i = 0; l->loads_grid && i < 3; i++) {
        POOL_PUSH(pool, found->words, (struct gkp_word){launch.fields[i], GKRT_I64, GKP_NO_INDEX});
        found->blocks =
            multiply_sizes(module, found->blocks, greatest_in_loops(module, launch.fields[i]));
    }
    return !l->loads_grid || !(launch.cooperative || launch.cluster[0]);
}

bool find_words(struct pool *pool, const struct module *module, const struct code *code,
                struct copier *copier, const struct op *op, struct op_words *found)
{
    if (op->place != 0 || op->stream_class != GKP_COMPUTE_STREAM || op->kind == OPAQUE_OP ||
        (op->by_host && !has_bodies(op)) || !op_may_vary(module, op))
        return false;
    *found =
        (struct op_words){.loading = {.is_fed = true}, .blocks = integer_expression(module, 1)};
    if (op->kind == KERNEL_OP) {
        if (op->kernel->is_function || op->kernel->passing_count > 0 ||
            op->arguments.count >= GKP_MAX_PREPARED_PARAMETERS ||
            (op->launch == NONE ? op->kernel->library != NULL
                                : !list_kernel_words(pool, module, op, found)))
            return false;
    } else {
        for (uint32_t i = 0; i < 2; i++)
            POOL_PUSH(pool, found->words, word_of(module, op, i));
        for (uint32_t i = 0; op->control == NONE && i < op->accesses.count; i++)
            if (!holds_data(module, op_access(module, op, i)) ||
                !has_fixed_layout(module, op_access(module, op, i)))
                return false;
    }
    bool varies = false;
    EACH(word, found->words) {
        varies |= !is_constant_number(module, word->expression);
        found->last_index = MAX(found->last_index, last_index_in(module, word->expression));
        if (gk_types[word->type].size > sizeof(uint64_t))
            return false;
    }
    struct loading *l = &found->loading;
    l->loads_early = found->last_index == 0;
    l->is_bounded = l->loads_early || range_of(module, found->blocks).most <= INT32_MAX;
    l->is_uniform = op->kernel && op->kernel->library && op->kernel->library->is_generated;
    return !op->kernel || op->launch == NONE
               ? varies || op->kernel
               : varies && (!copier || !cuda_code_of(code, op->kernel) ||
                            can_have_fed_copy(copier, op->kernel, l));
}
