/* gkc explain: why an op starts when it does, or why a buffer is live and whose bytes it has. */
#include "compiler/base/files.h"
#include "compiler/base/sort.h"
#include "compiler/emit/report.h"
#include "compiler/ir/module.h"
#include "runtime/plan/merges.h"

enum { MOST_SHOWN = 8 };

struct explainer {
    const char *name;
    FILE *out;
    uint32_t found;
    struct suggestion suggestion;
};

/* Names in a plan may hold control characters. */
static struct text label_of(const struct report *r, const struct gkp_op *op)
{
    return visible_text(gk_op_label(r->plan, op).text);
}

static struct text name_of(const struct report *r, const struct gkp_buffer *buffer)
{
    return visible_text(gk_string(r->plan, buffer->name));
}

static uint64_t start_of(const struct report *r, const struct gkp_op *op)
{
    return r->timeline->start[op - r->ops];
}

static uint64_t end_of(const struct report *r, const struct gkp_op *op)
{
    return start_of(r, op) + op->cost;
}

static void print_link(const struct report *r, const struct gkp_op *op, struct link link, FILE *out)
{
    static const char *const kinds[] = {"data",  "data",  "data",   "effect",
                                        "reuse", "order", "launch", "stream"};
    static const char *const phrases[] = {"reads '%s', which that writes",
                                          "overwrites '%s', which that writes",
                                          "overwrites '%s', which that reads"};
    fprintf(out, "  %s: %s %s, which ends at %s", kinds[link.kind],
            end_of(r, link.from) == start_of(r, op) ? "waits for" : "follows",
            label_of(r, link.from).text, time_text(end_of(r, link.from)).text);
    if (link.kind <= OVERWRITES_INPUT) {
        fputs("; it ", out);
        fprintf(out, phrases[link.kind], name_of(r, link.ours).text);
    } else if (link.kind == REUSES_BYTES && link.ours) {
        fprintf(out, "; its '%s' takes the bytes of '%s'", name_of(r, link.ours).text,
                name_of(r, link.theirs).text);
    } else {
        fputs(link.kind == FOLLOWS_EFFECT  ? "; effects and checks keep their order"
              : link.kind == SHARES_STREAM ? "; that comes before it on their stream"
              : link.kind == SHARES_LAUNCH ? "; another op of its launch needs that"
              : link.kind == REUSES_BYTES  ? "; it takes bytes that were in use until then"
                                           : "; that comes in an earlier segment of the run",
              out);
    }
    fputc('\n', out);
}

/* How much later each op could end without the block's ending later. */
static uint64_t *find_slack(const struct report *r, const uint32_t *before)
{
    uint64_t *latest = NEW_ARRAY(uint64_t, r->op_count);
    for (uint32_t i = 0; i < r->op_count; i++)
        latest[i] = r->timeline->total_cost;
    for (uint32_t i = r->op_count; i-- > 0;) {
        uint64_t start = latest[i] - r->ops[i].cost;
        if (r->ops[i].flags & GKP_OP_MERGED)
            latest[i - 1] = MIN(latest[i - 1], latest[i]);
        else if (before[i] != NONE)
            latest[before[i]] = MIN(latest[before[i]], start);
        for (uint32_t w = r->ops[i].waits.first; w < gk_end(r->ops[i].waits); w++)
            latest[r->plan->waits.at[w].op] = MIN(latest[r->plan->waits.at[w].op], start);
        latest[i] -= end_of(r, &r->ops[i]);
    }
    return latest;
}

static void print_within(const struct report *r, FILE *out)
{
    uint32_t owner = r->plan->owners[r->block - r->plan->blocks.at];
    if (owner != GKP_NONE)
        fprintf(out, "  in %s%s; times and the critical path are that block's own\n",
                &r->plan->blocks.at[gk_body_of(r->plan, &r->plan->ops.at[owner], 0)] == r->block
                    ? ""
                    : "the else of ",
                label_of(r, &r->plan->ops.at[owner]).text);
}

static void print_addition(const struct report *r, const struct gkp_op *op, FILE *out)
{
    static const char *const actions[] = {"runs again", "moves its data to the host",
                                          "brings data from the host"};
    if (addition_of(r, op) != NOT_ADDED)
        fprintf(out, "  limit: %s %s to save memory, which takes %s\n", label_of(r, op).text,
                actions[addition_of(r, op)], time_text(op->alone).text);
}

static void print_merging(const struct report *r, const struct gkp_op *op, FILE *out)
{
    const gkrt_plan *plan = r->plan;
    uint32_t index = (uint32_t)(op - plan->ops.at);
    const struct gkp_merge *merge = gk_find_merge(plan, index);
    const char *reason = find_obstacle(r, op);
    if (merge) {
        uint32_t others = gk_count_merged(plan, merge->op, gk_end(r->block->ops)) - 1;
        fprintf(out, "  merged: it is one launch with %u other op%s, such as %s\n", others,
                others > 1 ? "s" : "",
                label_of(r, &plan->ops.at[merge->op + (index == merge->op)]).text);
    } else if (reason) {
        fprintf(out, "  not merged: %s\n", visible_text(reason).text);
    } else if (op->tag == GKP_KERNEL && r->target->backend == GKP_CUDA &&
               gk_stream_of(plan, r->target, op)->place != GKP_ON_HOST) {
        fputs("  not merged: no launch with other ops is predicted to be faster\n", out);
    }
}

static void explain_op(const struct report *r, const struct gkp_op *op, FILE *out)
{
    uint32_t *before = find_previous(r);
    uint64_t *slack = find_slack(r, before);
    link_list links = {0};
    fprintf(out, "op %s: stream %u, stage %u, from %s to %s\n", label_of(r, op).text, op->stream,
            op->stage, time_text(start_of(r, op)).text, time_text(end_of(r, op)).text);
    print_within(r, out);
    print_addition(r, op, out);
    print_merging(r, op, out);
    list_links(r, before, op, &links);
    for (int is_early = 0; is_early < 2; is_early++)
        EACH(link, links)
            if ((end_of(r, link->from) < start_of(r, op)) == is_early)
                print_link(r, op, *link, out);
    if (links.count == 0)
        fputs("  it waits for nothing\n", out);
    if (why_host_drives(r, op))
        fprintf(out, "  the host drives it: %s\n", why_host_drives(r, op));
    if (slack[op - r->ops] == 0)
        fputs("  it is on the critical path\n", out);
    else
        fprintf(out, "  it could end %s later at no cost\n", time_text(slack[op - r->ops]).text);
    free(links.items);
    free(slack);
    free(before);
}

struct lifetime {
    const struct gkp_op *first, *last;
    bool last_reads;
};

/* By the plan's buffer. */
static struct lifetime *find_lifetimes_in_plan(const struct report *r)
{
    struct lifetime *lifetimes = NEW_ARRAY(struct lifetime, r->plan->buffers.count);
    use_list uses = {0};
    for (const struct gkp_op *op = r->ops; op < r->ops + r->op_count; op++) {
        list_uses(r, op, &uses);
        EACH(use, uses) {
            struct lifetime *lifetime = &lifetimes[(*use)->buffer];
            lifetime->first = !lifetime->first || start_of(r, op) < start_of(r, lifetime->first)
                                  ? op
                                  : lifetime->first;
            if (lifetime->last && end_of(r, op) < end_of(r, lifetime->last))
                continue;
            lifetime->last_reads =
                ((*use)->mode & GKP_READ) || (lifetime->last == op && lifetime->last_reads);
            lifetime->last = op;
        }
    }
    free(uses.items);
    return lifetimes;
}

/* Lists the buffers that have the same bytes before or after it, the nearest in time first. */
static void print_sharers(const struct report *r, const struct gkp_buffer *own,
                          const struct lifetime *lifetimes, bool is_later, FILE *out)
{
    const struct lifetime *lifetime = &lifetimes[own - r->plan->buffers.at];
    VECTOR(struct keyed) others = {0};
    EACH(number, r->buffers) {
        const struct lifetime *other = &lifetimes[*number];
        if (other->first && share_bytes(own, &r->plan->buffers.at[*number]) &&
            (other->first > lifetime->first) == is_later)
            PUSH(others,
                 (struct keyed){is_later ? start_of(r, other->first) : ~end_of(r, other->last),
                                *number});
    }
    sort_keyed(others.items, others.count);
    for (size_t i = 0; i < MIN(others.count, MOST_SHOWN / 2); i++) {
        const struct gkp_buffer *b = &r->plan->buffers.at[others.items[i].item];
        const struct lifetime *other = &lifetimes[others.items[i].item];
        uint64_t shared =
            MIN(own->offset + own->size, b->offset + b->size) - MAX(own->offset, b->offset);
        bool in_place = is_later ? other->first == lifetime->last : other->last == lifetime->first;
        fprintf(out, "  %s %s %s '%s', %s %s%s\n", is_later ? "gives" : "takes",
                size_text(shared).text, is_later ? "to" : "from", name_of(r, b).text,
                is_later ? "first written by" : "last used by",
                label_of(r, is_later ? other->first : other->last).text,
                in_place ? ", in place" : "");
    }
    if (others.count > MOST_SHOWN / 2)
        fprintf(out, "  and %s %zu more\n", is_later ? "to" : "from",
                others.count - MOST_SHOWN / 2);
    free(others.items);
}

static void explain_buffer(const struct report *r, const struct gkp_buffer *b, FILE *out)
{
    struct shape shape = {.rank = b->axes.count};
    for (uint32_t i = 0; i < shape.rank; i++)
        shape.extents[i] = (int64_t)r->plan->axes.at[b->axes.first + i].extent;
    bool is_temporary = b->tensor == GKP_NONE;
    fprintf(out, "%s '%s': %s, %s",
            kind_names[is_temporary ? KIND_TEMP : r->plan->tensors.at[b->tensor].kind],
            name_of(r, b).text, shape_text(b->type, &shape).text, size_text(b->size).text);
    if (has_places(r))
        fprintf(out, ", in %s", place_in_report(r, b->place).text);
    fprintf(out, is_temporary ? ", at offset %llu\n" : "\n", (unsigned long long)b->offset);
    print_within(r, out);
    struct lifetime *lifetimes = find_lifetimes_in_plan(r),
                    *lifetime = &lifetimes[b - r->plan->buffers.at];
    if (!is_temporary)
        fputs("  it lasts from run to run, and shares no bytes\n", out);
    if (lifetime->first) {
        fprintf(out, "  %s from %s, when %s %s it,\n    to %s, when %s has %s it\n",
                is_temporary ? "live" : "used", time_text(start_of(r, lifetime->first)).text,
                label_of(r, lifetime->first).text, is_temporary ? "writes" : "takes",
                time_text(end_of(r, lifetime->last)).text, label_of(r, lifetime->last).text,
                lifetime->last_reads ? "read" : "written");
        print_addition(r, lifetime->first, out);
        if (lifetime->last != lifetime->first && addition_of(r, lifetime->last) == SPILL)
            print_addition(r, lifetime->last, out);
    }
    for (int is_later = 0; is_temporary && lifetime->first && is_later < 2; is_later++)
        print_sharers(r, b, lifetimes, is_later, out);
    free(lifetimes);
}

/* Either path may have more leading folders than the other. */
static bool is_same_path(const char *a, const char *b)
{
    if (strlen(a) < strlen(b))
        return is_same_path(b, a);
    const char *tail = a + strlen(a) - strlen(b);
    return strcmp(tail, b) == 0 && (tail == a || tail[-1] == '/');
}

/* A specialisation of a generic kernel, such as `f<f32>`, also matches the kernel's plain name. */
static bool is_meant(struct explainer *e, const struct report *r, uint32_t name, uint32_t file,
                     uint32_t line)
{
    const char *own = gk_string(r->plan, name), *colon = strrchr(e->name, ':');
    size_t length = strlen(e->name);
    uint64_t wanted;
    consider_name(&e->suggestion, own);
    if (colon && line && parse_count(colon + 1, line, line, &wanted)) {
        struct pool pool = {0};
        bool is_there = is_same_path(pool_copy(&pool, e->name, (size_t)(colon - e->name)),
                                     gk_string(r->plan, file));
        pool_free(&pool);
        return is_there;
    }
    return strncmp(own, e->name, length) == 0 && (own[length] == '\0' || own[length] == '<');
}

static bool admit_match(struct explainer *e)
{
    if (e->found > 0 && e->found < MOST_SHOWN)
        fputc('\n', e->out);
    return ++e->found <= MOST_SHOWN;
}

static void search_block(struct explainer *e, const struct report *r)
{
    const gkrt_plan *plan = r->plan;
    for (uint32_t position = 0; position < r->op_count; position++) {
        const struct gkp_op *op = &r->ops[r->timeline->issued_at[position]];
        struct gkp_range parts = find_fused(plan, op);
        bool matches = is_meant(e, r, op->name, op->file, op->line);
        for (const struct gkp_fused *part = plan->fused.at + parts.first; parts.count > 0;
             parts.count--, part++)
            matches |= is_meant(e, r, part->name, part->file, part->line);
        if (matches && admit_match(e))
            explain_op(r, op, e->out);
        EACH_SIDE(side, block, plan, op) {
            struct report body = report_on_body(r, block);
            search_block(e, &body);
        }
    }
}

bool explain(const struct report *r, const char *name, struct diagnostics *d, FILE *out)
{
    struct explainer e = {name, out, .suggestion.typed = name};
    EACH(number, r->buffers) {
        const struct gkp_buffer *b = &r->plan->buffers.at[*number];
        struct report own = b->tensor == GKP_NONE ? report_on_body(r, b->block) : *r;
        if (is_meant(&e, r, b->name, 0, 0) && admit_match(&e))
            explain_buffer(&own, b, out);
    }
    search_block(&e, r);
    if (e.found > MOST_SHOWN)
        fprintf(out, "\nand %u more; FILE:LINE names the ops of one line\n", e.found - MOST_SHOWN);
    fputs("\n" PREDICTION_NOTE, out);
    return e.found > 0 ||
           FAIL(d, NULL, "entry '%s' has no op or buffer '%s'%s",
                gk_string(r->plan, r->entry->name), name, suggestion_text(&e.suggestion));
}
