/* `t = y[1:]` and `t = y` copy, where NumPy would let both names share memory. The two meanings
 * differ only when one name is changed in place, so this file follows such changes, and refuses a
 * graph whose result would depend on which was meant. Three idioms make sense only with a copy, and
 * are allowed: saving a whole tensor before changing it, giving a kernel a whole copy to update,
 * and filling in a tensor from a saved part of itself. */
#include "compiler/front/aliases.h"
#include "compiler/front/evaluate.h"

/* A read is compared with this many recent changes, and with the hull of the rest, to bound its
 * time. */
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
    uint64_t last_read; /* the clock at that time */
    const struct location *last_reader;
    const struct change *latest;
    size_t change_count;
    struct box changed;            /* the hull of all changes */
    const struct alias *updated;   /* a copy that was changed in place */
    const struct location *update; /* where */
    struct box missed;             /* what NumPy would have changed here by that */
};

struct tensor_use {
    struct view view;
    unsigned mode;
    const struct location *location;
    bool is_by_kernel; /* as opposed to an expression, a copy or a fill */
};

struct alias_read {
    const struct tensor *tensor;
    struct alias *alias;
    const struct location *location;
};

struct alias {
    struct copy copy;
    struct original *original;
    struct box box;              /* of the original */
    uint64_t made;               /* the clock at that time */
    size_t changes_seen;         /* of the original's */
    struct box missed;           /* the hull of those that overlap `box` */
    const struct location *miss; /* one of them */
};

static struct box box_of(const struct aliases *all, const struct view *view)
{
    struct box box = {.is_set = true};
    struct shape shape = view_shape(view);
    int64_t coords[MAX_COORDS] = {0};
    if (element_count(&shape) > 0 || !view->is_reshaped)
        find_view_box(all->ir, view, coords);
    for (size_t i = 0; i < GKRT_MAX_RANK; i++) {
        box.lo[i] = coords[2 * i];
        box.hi[i] = coords[2 * i + 1];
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

static const char *advise(struct aliases *all, const struct alias *alias, const char *purpose)
{
    const struct location *source = alias->copy.source;
    return pool_format(all->ir->pool,
                       "'%s' is a copy of '%.*s', where NumPy has a view; %s to %s, or "
                       "'%s = copy(%.*s);' to leave it alone",
                       alias->copy.name, QUOTE(source),
                       alias->copy.is_computed
                           ? pool_format(all->ir->pool, "write '%.*s' in its place", QUOTE(source))
                           : pool_format(all->ir->pool, "write 'view %s = %.*s;'", alias->copy.name,
                                         QUOTE(source)),
                       purpose, alias->copy.name, QUOTE(source));
}

/* `reader` is NULL if the application is the reader. */
static void report_missed_update(struct aliases *all, struct original *original,
                                 const struct location *reader)
{
    report_error(all->ir->diagnostics, original->update, "%s",
                 advise(all, original->updated, "change the original"));
    if (reader)
        report_note(all->ir->diagnostics, reader, "'%s' is read here, after that", original->name);
    original->updated = NULL;
    original->missed.is_set = false;
}

/* Takes in the original's changes since the copy last looked. */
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
static bool fills_in(const struct aliases *all, const struct alias *alias)
{
    EACH(use, all->uses) {
        struct box box = box_of(all, &use->view);
        if (use->mode == WRITES && use->view.tensor->original == alias->original &&
            !meet(alias->original, &box, &alias->missed))
            return true;
    }
    return false;
}

static void report_missed_change(struct aliases *all, struct alias *alias,
                                 const struct location *reader)
{
    report_error(all->ir->diagnostics, reader, "%s", advise(all, alias, "follow the original"));
    report_note(all->ir->diagnostics, alias->miss, "'%s' is changed here, after the copy was made",
                alias->original->name);
    alias->copy.kind = ALIAS_NONE;
}

static void follow_read(struct aliases *all, const struct tensor_use *use)
{
    struct tensor *tensor = use->view.tensor;
    struct box box = box_of(all, &use->view);
    struct original *original = tensor->original;
    if (original) {
        original->last_read = all->loops_begun;
        original->last_reader = use->location;
        if (meet(original, &box, &original->missed))
            report_missed_update(all, original, use->location);
    }
    struct alias *alias = tensor->alias;
    if (!alias || alias->copy.kind < ALIAS_REARRANGED)
        return;
    catch_up(alias);
    if (alias->missed.is_set && !fills_in(all, alias))
        report_missed_change(all, alias, use->location);
    else if (all->loop_depth > 0 && !fills_in(all, alias))
        PUSH(all->read_in_loops, (struct alias_read){tensor, alias, use->location});
}

static void follow_change(struct aliases *all, const struct tensor_use *use)
{
    struct tensor *tensor = use->view.tensor;
    struct box box = box_of(all, &use->view);
    struct original *original = tensor->original;
    if (original) {
        struct change *change =
            POOL_INIT(&all->pool, struct change, {box, use->location, original->latest});
        original->latest = change;
        original->change_count++;
        widen(&original->changed, &box);
        original->missed.is_set &= use->mode != WRITES || !is_whole(all->ir, &use->view);
    }
    struct alias *alias = tensor->alias;
    if (!alias || alias->copy.kind == ALIAS_NONE)
        return;
    original = alias->original;
    catch_up(alias);
    if (alias->copy.kind == ALIAS_WHOLE && (alias->missed.is_set || use->is_by_kernel))
        return;
    if (!original->missed.is_set) {
        original->updated = alias;
        original->update = use->location;
        POOL_PUSH(&all->pool, all->outdated, original);
    }
    widen(&original->missed, &alias->box);
}

void note_tensor_use(struct aliases *all, const struct view *view, unsigned mode,
                     const struct location *location)
{
    const struct op *op = current_op(all->ir);
    POOL_PUSH(&all->pool, all->uses,
              (struct tensor_use){*view, mode, location, op->kernel || op->kind == OPAQUE_OP});
}

void follow_tensor_uses(struct aliases *all)
{
    EACH(use, all->uses)
        if (use->mode & READS)
            follow_read(all, use);
    EACH(use, all->uses)
        if ((use->mode & WRITES) && use->view.tensor->replacements == 0)
            follow_change(all, use);
    all->uses.count = 0;
}

static struct original *original_of(struct aliases *all, const struct view *view)
{
    struct tensor *tensor = view->tensor;
    if (!tensor->original) {
        const struct buffer *buffer = buffer_of(all->ir, view);
        tensor->original =
            POOL_INIT(&all->pool, struct original, {tensor, buffer->name, .rank = buffer->rank});
    }
    return tensor->original;
}

const struct view *first_read(const struct aliases *all)
{
    EACH(use, all->uses)
        if (use->mode & READS)
            return &use->view;
    return NULL;
}

struct alias *new_alias(struct aliases *all, const struct view *from, const struct tensor *to,
                        struct copy copy)
{
    const struct alias *inner = from->tensor->alias;
    bool inherits = inner && inner->copy.kind >= ALIAS_REARRANGED;
    /* After `t = t[1:]`, nothing names the old `t`. */
    if (!inherits && from->tensor == to)
        return NULL;
    struct alias *alias = POOL_INIT(
        &all->pool, struct alias,
        inherits ? *inner
                 : (struct alias){.original = original_of(all, from), .box = box_of(all, from)});
    copy.kind = MAX(copy.kind, alias->copy.kind);
    alias->copy = copy;
    alias->made = all->loops_begun;
    if (!inherits)
        alias->changes_seen = alias->original->change_count;
    return alias;
}

bool require_no_slice_copy(struct aliases *all, const struct view *view,
                           const struct location *location)
{
    const struct alias *alias = view->tensor ? view->tensor->alias : NULL;
    return !alias || alias->copy.kind != ALIAS_SLICE ||
           ERROR(all->ir, location, "%s", advise(all, alias, "change the original"));
}

struct alias_mark begin_alias_loop(struct aliases *all)
{
    all->loop_depth++;
    return (struct alias_mark){all->loops_begun++, all->outdated.count, all->read_in_loops.count};
}

/* The next pass repeats the body's reads after all of its changes, so they are judged again. */
void end_alias_loop(struct aliases *all, struct alias_mark mark)
{

    follow_tensor_uses(all);
    for (size_t i = mark.outdated; i < all->outdated.count; i++) {
        struct original *original = all->outdated.items[i];
        if (original->missed.is_set && original->tensor->original == original &&
            original->last_read > mark.loops_begun)
            report_missed_update(all, original, original->last_reader);
    }
    for (size_t i = mark.reads; i < all->read_in_loops.count; i++) {
        const struct alias_read *read = &all->read_in_loops.items[i];
        struct alias *alias = read->alias;
        if (read->tensor->alias != alias || alias->copy.kind == ALIAS_NONE ||
            alias->made > mark.loops_begun)
            continue;
        catch_up(alias);
        if (alias->missed.is_set)
            report_missed_change(all, alias, read->location);
    }
    if (--all->loop_depth == 0)
        all->read_in_loops.count = 0;
}

/* After a run, the application can read every tensor that is not a temporary. */
void finish_aliases(struct aliases *all)
{
    EACH(item, all->outdated) {
        struct original *original = *item;
        if (original->missed.is_set && original->tensor->original == original &&
            is_lasting(all->ir, original->tensor))
            report_missed_update(all, original, NULL);
    }
    free(all->read_in_loops.items);
    pool_free(&all->pool);
}
