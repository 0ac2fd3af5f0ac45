/* `t = y[1:]` and `t = y` copy, where NumPy would let both names share memory. The two readings
 * part only when one name is changed in place, so this file follows such changes, and refuses a
 * graph whose result would depend on the reading. Three idioms make sense only with a copy, and are
 * let through: saving a whole tensor before changing it, giving a kernel a whole copy to update,
 * and filling in a tensor from a saved part of itself. */
#include "compiler/front/def.h"

/* Older changes are judged by their hull, so that a read takes bounded time. */
enum { RECENT_CHANGES = 256 };

struct box {
    int64_t lo[GKRT_MAX_RANK], hi[GKRT_MAX_RANK];
    bool is_set;
};

struct change {
    struct box box;
    const struct location *location;
    const struct change *earlier;
};

/* What NumPy would call one array. A name gets a new one whenever it is assigned whole. */
struct original {
    struct tensor *tensor;
    const char *name;
    uint32_t rank;
    uint64_t last_read; /* a step */
    const struct location *last_reader;
    const struct change *latest;
    size_t change_count;
    struct box changed;            /* the hull of all changes */
    const struct alias *updated;   /* a copy that was changed in place */
    const struct location *update; /* where */
    struct box missed;             /* what NumPy would have changed here by that */
};

enum alias_kind { ALIAS_NONE, ALIAS_WHOLE, ALIAS_REARRANGED, ALIAS_SLICE };

struct alias {
    enum alias_kind kind;
    const char *name;
    const struct expression *source;
    struct original *original;
    struct box box;              /* of the original */
    uint64_t made;               /* a step */
    size_t changes_seen;         /* of the original's */
    struct box missed;           /* the hull of those that overlap `box` */
    const struct location *miss; /* one of them */
};

static struct box box_of(const struct view *view)
{
    struct box box = {.is_set = true};
    for (uint32_t i = 0; i < GKRT_MAX_RANK; i++) {
        box.lo[i] = view->lo[i];
        box.hi[i] = view->hi[i] + view->slack[i];
    }
    return box;
}

static bool meet(const struct original *original, const struct box *a, const struct box *b)
{
    bool do_meet = a->is_set && b->is_set;
    for (uint32_t i = 0; i < original->rank; i++)
        do_meet &= MAX(a->lo[i], b->lo[i]) < MIN(a->hi[i], b->hi[i]);
    return do_meet;
}

static void widen(struct box *hull, const struct box *box)
{
    if (!hull->is_set)
        *hull = *box;
    for (uint32_t i = 0; i < GKRT_MAX_RANK; i++) {
        hull->lo[i] = MIN(hull->lo[i], box->lo[i]);
        hull->hi[i] = MAX(hull->hi[i], box->hi[i]);
    }
}

static bool gathers(struct elaborator *e, const struct expression *x)
{
    for (const struct expression *item = x->items.first; item; item = item->next)
        if (item->kind != EXPR_SLICE && has_tensors(e, item))
            return true;
    return false;
}

static bool rearranges(struct elaborator *e, const struct expression *x)
{
    return x->kind == EXPR_CALL && x->items.first && !is_kernel_call(e, x) &&
           (strcmp(x->word.name->text, "transpose") == 0 ||
            strcmp(x->word.name->text, "reshape") == 0);
}

static bool is_writable(const struct elaborator *e, const struct tensor *tensor)
{
    const struct call *call = e->expansion ? e->expansion->call : NULL;
    for (uint32_t i = 0; call && i < call->signature->kernel->parameter_count; i++)
        if (mode_of(call, i) == MODE_IN && call->actuals[i].view.tensor == tensor)
            return false;
    const struct buffer *buffer = &e->module->buffers.items[tensor->buffer];
    return buffer->kind != GKRT_KIND_INPUT && buffer->kind != GKRT_KIND_CONST;
}

/* How `x` would share memory with the one tensor that it reads. */
static enum alias_kind kind_of_alias(struct elaborator *e, const struct expression *x)
{
    bool holds;
    if (x->kind == EXPR_INDEX)
        return !gathers(e, x) && kind_of_alias(e, x->first) ? ALIAS_SLICE : ALIAS_NONE;
    if (rearranges(e, x)) {
        enum alias_kind inner = kind_of_alias(e, x->items.first);
        return inner == ALIAS_WHOLE ? ALIAS_REARRANGED : inner;
    }
    if (x->kind == EXPR_CONDITIONAL)
        return is_known_choice(e, x) && evaluate_condition(e, x->first, &holds)
                   ? kind_of_alias(e, holds ? x->second : x->third)
                   : ALIAS_NONE;
    const struct symbol *symbol = x->kind == EXPR_NAME ? find_symbol(e, x->word.name) : NULL;
    if (symbol && symbol->kind == SYMBOL_VIEW && parameter_of(e, symbol) == NONE &&
        !is_whole(e, &symbol->view))
        return ALIAS_SLICE;
    return symbol && (symbol->kind == SYMBOL_TENSOR || symbol->kind == SYMBOL_VIEW) ? ALIAS_WHOLE
                                                                                    : ALIAS_NONE;
}

static const char *advise(struct elaborator *e, const struct alias *alias, const char *purpose)
{
    const struct location *source = &alias->source->location;
    struct pool *pool = &e->module->context->pool;
    return pool_format(
        pool,
        "'%s' is a copy of '%.*s', where NumPy has a view; %s to %s, or "
        "'%s = copy(%.*s);' to leave it alone",
        alias->name, QUOTE(source),
        is_computed(e, alias->source)
            ? pool_format(pool, "write '%.*s' in its place", QUOTE(source))
            : pool_format(pool, "write 'view %s = %.*s;'", alias->name, QUOTE(source)),
        purpose, alias->name, QUOTE(source));
}

/* `reader` is NULL if the application is the reader. */
static void report_missed_update(struct elaborator *e, struct original *original,
                                 const struct location *reader)
{
    report_error(e->diagnostics, original->update, "%s",
                 advise(e, original->updated, "change the original"));
    if (reader)
        report_note(e->diagnostics, reader, "'%s' is read here, after that", original->name);
    original->updated = NULL;
    original->missed.is_set = false;
}

static void catch_up(struct alias *alias)
{
    const struct original *original = alias->original;
    const struct change *change = original->latest;
    for (size_t i = 0; i < original->change_count - alias->changes_seen && i <= RECENT_CHANGES;
         i++, change = change->earlier) {
        const struct box *box = i < RECENT_CHANGES ? &change->box : &original->changed;
        if (meet(original, box, &alias->box)) {
            widen(&alias->missed, box);
            alias->miss = change->location;
        }
    }
    alias->changes_seen = original->change_count;
}

/* Whether the statement overwrites a part of the original that is as it was when copied. */
static bool fills_in(const struct elaborator *e, const struct alias *alias)
{
    EACH(use, e->aliases.uses) {
        struct box box = box_of(&use->view);
        if (use->mode == WRITES && use->view.tensor->original == alias->original &&
            !meet(alias->original, &box, &alias->missed))
            return true;
    }
    return false;
}

static void report_missed_change(struct elaborator *e, struct alias *alias,
                                 const struct location *reader)
{
    report_error(e->diagnostics, reader, "%s", advise(e, alias, "follow the original"));
    report_note(e->diagnostics, alias->miss, "'%s' is changed here, after the copy was made",
                alias->original->name);
    alias->kind = ALIAS_NONE;
}

static void follow_read(struct elaborator *e, const struct tensor_use *use)
{
    struct tensor *tensor = use->view.tensor;
    struct box box = box_of(&use->view);
    struct original *original = tensor->original;
    if (original) {
        original->last_read = e->steps;
        original->last_reader = use->location;
        if (meet(original, &box, &original->missed))
            report_missed_update(e, original, use->location);
    }
    struct alias *alias = tensor->alias;
    if (!alias || alias->kind < ALIAS_REARRANGED)
        return;
    catch_up(alias);
    if (alias->missed.is_set && !fills_in(e, alias))
        report_missed_change(e, alias, use->location);
    else if (e->aliases.loop_depth > 0 && !fills_in(e, alias))
        PUSH(e->aliases.read_in_loops, (struct alias_read){tensor, alias, use->location});
}

static void follow_change(struct elaborator *e, const struct tensor_use *use)
{
    struct tensor *tensor = use->view.tensor;
    struct box box = box_of(&use->view);
    struct original *original = tensor->original;
    if (original) {
        struct change *change = POOL_NEW(&e->aliases.pool, struct change);
        *change = (struct change){box, use->location, original->latest};
        original->latest = change;
        original->change_count++;
        widen(&original->changed, &box);
        original->missed.is_set &= use->mode != WRITES || !is_whole(e, &use->view);
    }
    struct alias *alias = tensor->alias;
    if (!alias || alias->kind == ALIAS_NONE)
        return;
    original = alias->original;
    catch_up(alias);
    if (alias->kind == ALIAS_WHOLE && (alias->missed.is_set || use->is_by_kernel))
        return;
    if (!original->missed.is_set) {
        original->updated = alias;
        original->update = use->location;
        PUSH(e->aliases.outdated, original);
    }
    widen(&original->missed, &alias->box);
}

void note_tensor_use(struct elaborator *e, const struct op *op, const struct view *view,
                     unsigned mode, const struct location *location)
{
    if (view->tensor)
        PUSH(e->aliases.uses,
             (struct tensor_use){*view, mode, location, op->kernel || op->kind == OPAQUE_OP});
}

void follow_tensor_uses(struct elaborator *e)
{
    EACH(use, e->aliases.uses)
        if (use->mode & READS)
            follow_read(e, use);
    EACH(use, e->aliases.uses)
        if ((use->mode & WRITES) && use->view.tensor->replacements == 0)
            follow_change(e, use);
    e->aliases.uses.count = 0;
}

static struct original *original_of(struct elaborator *e, const struct view *view)
{
    struct tensor *tensor = view->tensor;
    if (!tensor->original) {
        const struct buffer *buffer = buffer_of(e, view);
        tensor->original = POOL_NEW(&e->aliases.pool, struct original);
        *tensor->original = (struct original){tensor, buffer->name, .rank = buffer->rank};
    }
    return tensor->original;
}

/* What the statement that has just made its ops leaves its one target a copy of, or NULL. */
static struct alias *find_alias(struct elaborator *e, const struct target *target,
                                const struct expression *x)
{
    const struct view *from = NULL;
    EACH(use, e->aliases.uses)
        from = !from && (use->mode & READS) ? &use->view : from;
    /* One element is a copy in NumPy too. */
    if (!from || target->view.rank == 0 || target->view.tensor->declared)
        return NULL;
    enum alias_kind kind = kind_of_alias(e, x);
    const struct alias *inner = from->tensor->alias;
    bool inherits = inner && inner->kind >= ALIAS_REARRANGED;
    /* After `t = t[1:]`, nothing names the old `t`. */
    if (!kind || !is_writable(e, from->tensor) ||
        (!inherits && from->tensor == target->view.tensor))
        return NULL;
    struct alias *alias = POOL_NEW(&e->aliases.pool, struct alias);
    *alias =
        inherits ? *inner : (struct alias){.original = original_of(e, from), .box = box_of(from)};
    alias->kind = MAX(kind, alias->kind);
    alias->name = target->syntax->word.name->text;
    alias->source = x;
    alias->made = e->steps;
    if (!inherits)
        alias->changes_seen = alias->original->change_count;
    return alias;
}

/* The tensor whose name the statement gives a new value, as opposed to writing its elements. */
static struct tensor *find_replaced(struct elaborator *e, const struct statement *s,
                                    const struct target *target)
{
    const struct expression *x = target->syntax;
    const struct symbol *symbol = x && x->kind == EXPR_NAME ? find_symbol(e, x->word.name) : NULL;
    return !s->updates && symbol && symbol->kind == SYMBOL_TENSOR ? target->view.tensor : NULL;
}

bool begin_assignment(struct elaborator *e, const struct statement *s, struct target *target)
{
    target->replaced = find_replaced(e, s, target);
    if (target->replaced)
        target->replaced->replacements++;
    return target->replaced || require_no_slice_copy(e, &target->view, &target->syntax->location);
}

void end_assignment(struct elaborator *e, const struct statement *s, struct target *targets,
                    bool is_done)
{
    struct alias *alias = NULL;
    if (is_done && s->targets.count == 1 && find_replaced(e, s, targets) &&
        parameter_of(e, find_symbol(e, targets->syntax->word.name)) == NONE)
        alias = find_alias(e, targets, s->value);
    if (!is_done)
        e->aliases.uses.count = 0;
    follow_tensor_uses(e);
    for (struct target *target = targets; target < targets + s->targets.count; target++) {
        if (target->replaced)
            target->replaced->replacements--;
        struct tensor *tensor = is_done ? find_replaced(e, s, target) : NULL;
        if (tensor) {
            tensor->original = NULL;
            tensor->alias = alias;
        }
    }
}

bool require_no_slice_copy(struct elaborator *e, const struct view *view,
                           const struct location *location)
{
    const struct alias *alias = view->tensor ? view->tensor->alias : NULL;
    return !alias || alias->kind != ALIAS_SLICE ||
           ERROR(e, location, "%s", advise(e, alias, "change the original"));
}

/* A pair of buffers that take turns is meant as two, however they were first filled. */
void forget_aliases(struct tensor *tensor)
{
    tensor->original = NULL;
    tensor->alias = NULL;
}

struct alias_mark begin_alias_loop(struct elaborator *e)
{
    e->aliases.loop_depth++;
    return (struct alias_mark){e->steps, e->aliases.outdated.count, e->aliases.read_in_loops.count};
}

/* What the body reads, the next pass reads after all of the body's changes. */
void end_alias_loop(struct elaborator *e, struct alias_mark mark)
{
    struct aliases *all = &e->aliases;
    follow_tensor_uses(e);
    for (size_t i = mark.outdated; i < all->outdated.count; i++) {
        struct original *original = all->outdated.items[i];
        if (original->missed.is_set && original->tensor->original == original &&
            original->last_read > mark.step)
            report_missed_update(e, original, original->last_reader);
    }
    for (size_t i = mark.reads; i < all->read_in_loops.count; i++) {
        const struct alias_read *read = &all->read_in_loops.items[i];
        struct alias *alias = read->alias;
        if (read->tensor->alias != alias || alias->kind == ALIAS_NONE || alias->made > mark.step)
            continue;
        catch_up(alias);
        if (alias->missed.is_set)
            report_missed_change(e, alias, read->location);
    }
    if (--all->loop_depth == 0)
        all->read_in_loops.count = 0;
}

/* The application reads what lasts. */
void finish_aliases(struct elaborator *e)
{
    EACH(item, e->aliases.outdated) {
        struct original *original = *item;
        if (original->missed.is_set && original->tensor->original == original &&
            is_lasting(e, original->tensor))
            report_missed_update(e, original, NULL);
    }
    free(e->aliases.uses.items);
    free(e->aliases.outdated.items);
    free(e->aliases.read_in_loops.items);
    pool_free(&e->aliases.pool);
}
