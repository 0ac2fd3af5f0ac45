/* `swap` exchanges the buffers that two names stand for, and so moves no data. Where an entry or a
 * body ends with names still exchanged, its ops are changed to make each value in the buffer that
 * must hold it. Only the rest are copied back, as a parallel copy is made sequential after SSA.
 * loops.c unrolls a loop so that its passes need no such copies. */
#include "compiler/base/sort.h"
#include "compiler/front/variables.h"

void undo_swaps(const struct swap_scope *scope)
{
    if (!try_restoring_names(scope))
        restore_names(scope);
}

void close_swap_scope(struct swap_scope *scope)
{
    undo_swaps(scope);
    free(scope->displaced.items);
    free(scope->history.items);
    pool_free(&scope->pool);
}

static bool outlives(const struct tensor *tensor, const struct swap_scope *scope)
{
    return !scope->outer ? is_lasting(scope->ir, tensor) : tensor->block < scope->block;
}

static void note_displacement(struct swap_scope *scope, struct tensor *tensor,
                              const struct location *location)
{
    if (!tensor->swapped)
        tensor->own_buffer = tensor->buffer;
    tensor->swapped = true;
    struct buffer *buffer = &scope->ir->module->buffers.items[tensor->buffer];
    buffer->is_blank |= tensor->untouched && !outlasts_failure(buffer);
    tensor->untouched = false;
    for (const struct swap_scope *own = scope; scope && outlives(tensor, scope);
         scope = scope->outer) {
        size_t index = add_to_set(&scope->pool, &scope->known, (char *)&tensor, sizeof(void *));
        if (index == scope->displaced.count)
            PUSH(scope->displaced, (struct displaced){tensor, tensor->buffer, location});
        if (scope == own)
            PUSH(scope->history, (struct pair){(uint32_t)index, tensor->buffer});
    }
}

void swap_tensors(struct swap_scope *scope, struct tensor *a, struct tensor *b,
                  const struct location *location)
{
    uint32_t buffer = a->buffer;
    note_displacement(scope, a, location);
    note_displacement(scope, b, location);
    /* Two buffers that take turns are meant as two, however they were first filled. */
    a->original = b->original = NULL;
    a->alias = b->alias = NULL;
    a->buffer = b->buffer;
    b->buffer = buffer;
}

static void move_to(struct ir_builder *ir, const struct displaced *moved, uint32_t buffer)
{
    struct view from = whole_view(ir, moved->tensor->buffer), to = whole_view(ir, buffer);
    emit_copy(ir, &to, &from, moved->location, moved->location)->implied = true;
    moved->tensor->buffer = buffer;
}

/* Follows a chain: each tensor that leaves a buffer lets the owner of that buffer move back. */
static void move_back(const struct swap_scope *scope, const struct keyed *own_buffers,
                      uint32_t next)
{
    while (next != NONE) {
        const struct displaced *moved = &scope->displaced.items[next];
        next = find_keyed(own_buffers, scope->displaced.count, moved->tensor->buffer);
        move_to(scope->ir, moved, moved->own_buffer);
    }
}

void restore_names(const struct swap_scope *scope)
{
    const struct displaced *all = scope->displaced.items;
    uint32_t count = (uint32_t)scope->displaced.count;
    struct keyed *own_buffers = NEW_ARRAY(struct keyed, count);
    bool *is_occupied = NEW_ARRAY(bool, count);
    for (uint32_t i = 0; i < count; i++)
        own_buffers[i] = (struct keyed){all[i].own_buffer, i};
    sort_keyed(own_buffers, count);
    for (uint32_t i = 0; i < count; i++)
        if (find_keyed(own_buffers, count, all[i].tensor->buffer) != NONE)
            is_occupied[find_keyed(own_buffers, count, all[i].tensor->buffer)] = true;
    for (uint32_t i = count; i-- > 0;)
        move_back(scope, own_buffers, is_occupied[i] ? NONE : i);
    /* The rest wait for each other in cycles, so one of each cycle goes through a temporary. */
    for (uint32_t i = count; i-- > 0;) {
        if (all[i].tensor->buffer == all[i].own_buffer)
            continue;
        uint32_t next = find_keyed(own_buffers, count, all[i].tensor->buffer);
        struct shape shape = tensor_shape(scope->ir->module, all[i].own_buffer);
        gkrt_type type = scope->ir->module->buffers.items[all[i].own_buffer].type;
        move_to(scope->ir, &all[i],
                new_temporary(scope->ir, "swap", all[i].location, type, &shape).buffer);
        move_back(scope, own_buffers, next);
    }
    free(own_buffers);
    free(is_occupied);
}

static bool are_all_back(const struct swap_scope *scope)
{
    bool all = true;
    EACH(moved, scope->displaced)
        all &= moved->tensor->buffer == moved->own_buffer;
    return all;
}

bool try_restoring_names(const struct swap_scope *scope)
{
    if (are_all_back(scope))
        return true;
    VECTOR(struct final_value) finals = {0};
    EACH(moved, scope->displaced)
        PUSH(finals, (struct final_value){moved->tensor->buffer, moved->own_buffer});
    coalesce_final_values(scope->ir, finals.items, finals.count, &scope->history);
    for (size_t i = 0; i < finals.count; i++)
        scope->displaced.items[i].tensor->buffer = finals.items[i].buffer;
    free(finals.items);
    return are_all_back(scope);
}

/* A failed check ends the run before the entry's own copies. The buffer of a state or an inout
 * could then hold another tensor's value, such as the one that the check refused. */
bool restore_names_unless(struct swap_scope *current, struct condition *c,
                          const struct location *location)
{
    struct ir_builder *ir = current->ir;
    struct swap_scope *entry = current, scope = {ir, current, .block = ir->block};
    VECTOR(struct displaced) away = {0}; /* each with the buffer that it is on */
    while (entry->outer)
        entry = entry->outer;

    EACH(moved, entry->displaced)
        if (moved->tensor->buffer != moved->own_buffer &&
            !ir->module->buffers.items[moved->tensor->buffer].is_blank &&
            outlasts_failure(&ir->module->buffers.items[moved->own_buffer])) {
            PUSH(scope.displaced, *moved);
            PUSH(away, (struct displaced){moved->tensor, moved->tensor->buffer, location});
        }
    if (away.count == 0) {
        close_swap_scope(&scope);
        return true;
    }
    if (c->has_test && outlasts_failure(buffer_of(ir, &c->test))) {
        struct view test = c->test;
        struct shape shape = view_shape(&test);
        c->test =
            new_temporary(ir, buffer_of(ir, &test)->name, location, view_type(ir, &test), &shape);
        emit_copy(ir, &c->test, &test, location, location)->implied = true;
    }
    struct control control = {
        {begin_body(ir, location), NONE}, .variable = NONE, .only_restores = true};
    if (control.bodies[0] != NONE) {
        end_body(ir);
        control.bodies[1] = begin_body(ir, location);
    }
    close_swap_scope(&scope);
    EACH(moved, away)
        moved->tensor->buffer = moved->own_buffer;
    free(away.items);
    if (control.bodies[1] == NONE)
        return false;
    end_body(ir);
    emit_control(ir, BRANCH_OP, "if", location, c, control)->implied = true;
    return true;
}
