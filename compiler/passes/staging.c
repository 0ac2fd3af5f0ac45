/* A call that cannot be fed, such as one of cuBLAS, need not leave its loop to the host if the
 * index only moves its views. Copies, which can be fed, then take those to and from fixed
 * temporaries. */
#include "compiler/ir/edit.h"
#include "compiler/ir/scalar_ranges.h"
#include "compiler/passes/feeds.h"
#include "compiler/passes/placement.h"

/* Copying more takes longer than the host would. */
enum { MOST_BYTES = 32 << 20 };

static bool moves(const struct module *module, const struct access *access)
{
    const struct dynamic_offset *terms = module->context->dynamic_offsets.items;
    uint32_t term = access->dynamic_offset;
    while (term != NONE && !depends_on_loop_index(module, terms[term].expression))
        term = terms[term].next;
    return term != NONE;
}

bool has_fixed_layout(const struct module *module, const struct access *access)
{
    const struct shape *padded = module->buffers.items[access->buffer].padded;
    return !padded || (moves(module, access) && !access->is_padded && !access->is_partial &&
                       !varies_after(padded, 0) && !shape_uses_loop_index(module, padded));
}

static bool is_plain_view(const struct module *module, const struct op *op, uint32_t i)
{
    const struct access *access = op_access(module, op, i);
    return is_row_major(module, access) && has_fixed_layout(module, access) &&
           !access->is_partial && !access->skips && access->mode &&
           access->argument != GKP_NO_INDEX &&
           module->arguments.items[op->arguments.first + access->argument].index == i &&
           module->arguments.items[op->arguments.first + access->argument].is_tensor == 1;
}

bool can_be_staged(const struct module *module, const struct op *op)
{
    if (op->kind != KERNEL_OP || op->by_host || op->has_aliases || is_placed(module))
        return false;
    struct op values = *op;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        const struct access *access = op_access(module, op, i);
        if (!moves(module, access))
            continue;
        if (!holds_data(module, access) || !is_plain_view(module, op, i))
            return false;
        bytes += (uint64_t)count_elements(module, access) *
                 gk_types[access_type(module, access)].size *
                 (access->mode == (READS | WRITES) ? 2 : 1);
    }
    values.accesses.count = 0;
    return bytes <= MOST_BYTES && !uses_loop_index(module, &values);
}

static struct access new_stand_in(struct module *module, const struct access *view, uint32_t block)
{
    struct shape shape = {.rank = view->rank};
    for (uint32_t axis = 0; axis < shape.rank; axis++)
        shape.extents[axis] = (int64_t)layout_axes(module, view->layout)[axis].extent;
    struct access access = whole_access(
        module,
        add_temporary_like(module, view->buffer, access_type(module, view), &shape, 0, block),
        view->location);
    access.mode = view->mode;
    access.argument = view->argument;
    return access;
}

void stage_views(struct module *module, uint32_t block, const struct op *op, op_list *ops)
{
    op_list after = {0};
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        const struct access view = *op_access(module, op, i);
        if (!moves(module, &view))
            continue;
        struct access fixed = *edit_access(module, op, i) = new_stand_in(module, &view, block);
        if (view.mode & READS)
            PUSH(*ops, new_copy(module, op->location, fixed, view));
        if (view.mode & WRITES)
            PUSH(after, new_copy(module, op->location, view, fixed));
    }
    PUSH(*ops, *op);
    EACH(copy, after)
        PUSH(*ops, *copy);
    free(after.items);
}
