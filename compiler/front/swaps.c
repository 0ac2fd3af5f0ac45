/* `swap` exchanges the buffers that two names stand for, and so moves no data. Only where an entry
 * or a body ends with names still exchanged are they put right by copying; loops.c sees to it that
 * a loop's passes do not. */
#include "compiler/base/hash.h"
#include "compiler/base/sort.h"
#include "compiler/front/control.h"

struct known_tensor {
    const struct tensor *tensor;
    UT_hash_handle hh;
};

void open_swap_scope(struct elaborator *e, struct swap_scope *scope)
{
    *scope = (struct swap_scope){e->swap_scope, .block = e->block};
    e->swap_scope = scope;
}

void close_swap_scope(struct elaborator *e)
{
    struct swap_scope *scope = e->swap_scope;
    restore_names(e);
    free(scope->displaced.items);
    HASH_CLEAR(hh, scope->known);
    pool_free(&scope->pool);
    e->swap_scope = scope->outer;
}

static bool outlives(const struct elaborator *e, const struct tensor *tensor,
                     const struct swap_scope *scope)
{
    return e->module->blocks.items[scope->block].parent == NONE ? is_lasting(e, tensor)
                                                                : tensor->block < scope->block;
}

static void note_displacement(struct elaborator *e, struct tensor *tensor,
                              const struct location *location)
{
    if (!tensor->swapped)
        tensor->own_buffer = tensor->buffer;
    tensor->swapped = true;
    struct buffer *buffer = &e->module->buffers.items[tensor->buffer];
    buffer->is_blank |= tensor->untouched && !outlasts_failure(buffer);
    tensor->untouched = false;
    for (struct swap_scope *scope = e->swap_scope; scope && outlives(e, tensor, scope);
         scope = scope->outer) {
        struct known_tensor *known;
        HASH_FIND_PTR(scope->known, &tensor, known);
        if (known)
            continue;
        known = POOL_NEW(&scope->pool, struct known_tensor);
        known->tensor = tensor;
        HASH_ADD_PTR(scope->known, tensor, known);
        PUSH(scope->displaced, (struct displaced){tensor, tensor->buffer, location});
    }
}

static bool evaluate_side(struct elaborator *e, const struct expression *x, struct view *view)
{
    if (!evaluate_view(e, x, view) || !require_writable(e, view, &x->location))
        return false;
    if (buffer_of(e, view)->is_token)
        return ERROR(e, &x->location, "a token holds no data, so it cannot be swapped");
    return (view->tensor && is_whole(e, view) && view->rank == buffer_of(e, view)->rank) ||
           ERROR(e, &x->location, "only whole tensors can be swapped, and '%.*s' is not one",
                 QUOTE(&x->location));
}

bool elaborate_swap(struct elaborator *e, const struct statement *s)
{
    struct view a, b;
    if (!evaluate_side(e, s->value, &a) || !evaluate_side(e, s->limit, &b))
        return false;
    struct shape left = view_shape(&a), right = view_shape(&b);
    if (buffer_of(e, &a)->type != buffer_of(e, &b)->type || !same_shape(&left, &right))
        return ERROR(e, &s->location, "cannot swap '%.*s', which is %s, with '%.*s', which is %s",
                     QUOTE(&s->value->location), shape_text(buffer_of(e, &a)->type, &left).text,
                     QUOTE(&s->limit->location), shape_text(buffer_of(e, &b)->type, &right).text);
    note_displacement(e, a.tensor, &s->location);
    note_displacement(e, b.tensor, &s->location);
    forget_aliases(a.tensor);
    forget_aliases(b.tensor);
    a.tensor->buffer = b.buffer;
    b.tensor->buffer = a.buffer;
    if (e->module->blocks.items[e->block].entry == 0 && !e->first_statement)
        e->first_statement = &s->location;
    return true;
}

static void move_to(struct elaborator *e, const struct displaced *moved, uint32_t buffer)
{
    struct view from = whole_view(e, NULL, moved->tensor->buffer), to = whole_view(e, NULL, buffer);
    emit_copy(e, &to, &from, moved->location, moved->location)->implied = true;
    moved->tensor->buffer = buffer;
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = ((const struct keyed *)left)->key, b = ((const struct keyed *)right)->key;
    return (a > b) - (a < b);
}

/* The item whose key is that buffer, or NONE. */
static uint32_t owner_of(const struct keyed *own_buffers, size_t count, uint32_t buffer)
{
    const struct keyed *found = bsearch(&(struct keyed){.key = buffer}, own_buffers, count,
                                        sizeof *own_buffers, compare_keys);
    return found ? found->item : NONE;
}

/* Each tensor that leaves a buffer lets its owner come home. */
static void move_back(struct elaborator *e, const struct keyed *own_buffers, uint32_t next)
{
    const struct swap_scope *scope = e->swap_scope;
    while (next != NONE) {
        const struct displaced *moved = &scope->displaced.items[next];
        next = owner_of(own_buffers, scope->displaced.count, moved->tensor->buffer);
        move_to(e, moved, moved->own_buffer);
    }
}

void restore_names(struct elaborator *e)
{
    const struct displaced *all = e->swap_scope->displaced.items;
    uint32_t count = (uint32_t)e->swap_scope->displaced.count;
    struct keyed *own_buffers = NEW_ARRAY(struct keyed, count);
    bool *is_occupied = NEW_ARRAY(bool, count);
    for (uint32_t i = 0; i < count; i++)
        own_buffers[i] = (struct keyed){all[i].own_buffer, i};
    sort_keyed(own_buffers, count);
    for (uint32_t i = 0; i < count; i++)
        if (owner_of(own_buffers, count, all[i].tensor->buffer) != NONE)
            is_occupied[owner_of(own_buffers, count, all[i].tensor->buffer)] = true;
    for (uint32_t i = count; i-- > 0;)
        move_back(e, own_buffers, is_occupied[i] ? NONE : i);
    /* The rest wait for each other in rings, so one of each steps aside. */
    for (uint32_t i = count; i-- > 0;) {
        if (all[i].tensor->buffer == all[i].own_buffer)
            continue;
        uint32_t next = owner_of(own_buffers, count, all[i].tensor->buffer);
        struct shape shape = buffer_shape(e->module, all[i].own_buffer);
        gkrt_type type = e->module->buffers.items[all[i].own_buffer].type;
        move_to(e, &all[i], new_temporary(e, "swap", all[i].location, type, &shape).buffer);
        move_back(e, own_buffers, next);
    }
    free(own_buffers);
    free(is_occupied);
}

/* The buffers that a displaced tensor is on, or that the pass used. Returns how many. */
static size_t list_busy_buffers(const struct elaborator *e, size_t first_access, uint64_t *busy)
{
    size_t count = 0;
    EACH(moved, e->swap_scope->displaced)
        busy[count++] = moved->tensor->buffer;
    for (size_t i = first_access; i < e->module->accesses.count; i++)
        busy[count++] = e->module->accesses.items[i].buffer;
    return sort_distinct(busy, count);
}

/* A buffer that this pass made can as well be the tensor's home, if the pass had no use for that.
 */
bool try_restoring_names(struct elaborator *e, size_t first_buffer, size_t first_access)
{
    struct module *module = e->module;
    size_t count = e->swap_scope->displaced.count, merged = 0;
    if (count == 0)
        return true;
    uint64_t *busy = NEW_ARRAY(uint64_t, count + module->accesses.count - first_access);
    size_t busy_count = list_busy_buffers(e, first_access, busy);
    struct keyed *own_buffers = NEW_ARRAY(struct keyed, count); /* of the buffers that are merged */
    bool all = true;
    EACH(moved, e->swap_scope->displaced) {
        uint32_t buffer = moved->tensor->buffer;
        size_t at = count_below(busy, busy_count, moved->own_buffer);
        if (buffer >= first_buffer && (at == busy_count || busy[at] != moved->own_buffer)) {
            struct buffer *own = &module->buffers.items[moved->own_buffer];
            own->alignment = MAX(own->alignment, module->buffers.items[buffer].alignment);
            own_buffers[merged++] = (struct keyed){buffer, moved->own_buffer};
            moved->tensor->buffer = moved->own_buffer;
        }
        all &= moved->tensor->buffer == moved->own_buffer;
    }
    sort_keyed(own_buffers, merged);
    for (size_t i = first_access; i < module->accesses.count; i++) {
        uint32_t own_buffer = owner_of(own_buffers, merged, module->accesses.items[i].buffer);
        if (own_buffer != NONE)
            module->accesses.items[i].buffer = own_buffer;
    }
    free(own_buffers);
    free(busy);
    return all;
}

/* A failed check ends the run before the entry's own copies, and a lasting tensor's buffer may then
 * hold another tensor's value, such as the one that the check refused. */
bool restore_names_unless(struct elaborator *e, struct condition *c,
                          const struct location *location)
{
    struct swap_scope *entry = e->swap_scope, scope;
    VECTOR(struct displaced) away = {0}; /* each with the buffer that it is on */
    while (entry->outer)
        entry = entry->outer;
    open_swap_scope(e, &scope);
    EACH(moved, entry->displaced)
        if (moved->tensor->buffer != moved->own_buffer &&
            !e->module->buffers.items[moved->tensor->buffer].is_blank &&
            outlasts_failure(&e->module->buffers.items[moved->own_buffer])) {
            PUSH(scope.displaced, *moved);
            PUSH(away, (struct displaced){moved->tensor, moved->tensor->buffer, location});
        }
    if (away.count == 0) {
        close_swap_scope(e);
        return true;
    }
    if (c->has_test && outlasts_failure(buffer_of(e, &c->test))) {
        struct view test = c->test;
        struct shape shape = view_shape(&test);
        c->test = new_temporary(e, buffer_of(e, &test)->name, location, buffer_of(e, &test)->type,
                                &shape);
        emit_copy(e, &c->test, &test, location, location)->implied = true;
    }
    struct control control = {
        {begin_body(e, location), NONE}, .variable = NONE, .only_restores = true};
    if (control.bodies[0] != NONE) {
        end_body(e);
        control.bodies[1] = begin_body(e, location);
    }
    close_swap_scope(e);
    EACH(moved, away)
        moved->tensor->buffer = moved->own_buffer;
    free(away.items);
    if (control.bodies[1] == NONE)
        return false;
    end_body(e);
    emit_control(e, BRANCH_OP, "if", location, c, control)->implied = true;
    return true;
}
