/* Proves in one batch the reads that covered.c could not prove quickly, by divide and conquer as
 * for Klee's measure problem. Time is one more axis: a read is a point on it, and a defined box
 * lasts until it is undefined. Space is halved repeatedly. A box that spans the present part on all
 * axes but one is a slab, and its interval is cut out of that axis. */
#include <stdlib.h>
#include <string.h>

#include "runtime/verify/box_nodes.h"

enum { AXES = GKRT_MAX_RANK + 1, FEW_QUESTIONS = 16 };

/* Each fragment is a read or a defined box. Its words are its edges, with time first, and then the
 * read's time (UINT64_MAX for a defined box) and its tag. */
struct fragments {
    struct gk_boxes *boxes;
    size_t edge_count, length;
    uint64_t time, tag; /* of the earliest read that has failed */
    uint32_t *asked;    /* if set, tags index this, and a failed read sets GKP_NONE */
};

static uint64_t *word_at(const struct gk_boxes *b, size_t offset)
{
    return (uint64_t *)b->fragments.at + offset;
}

static uint64_t *push_words(struct gk_boxes *b, size_t count)
{
    b->lacks_memory |= !gk_reserve(&b->fragments, (b->fragment_words + count) * sizeof(uint64_t));
    if (b->lacks_memory)
        return NULL;
    b->fragment_words += count;
    return word_at(b, b->fragment_words - count);
}

static void add_fragment(struct gk_boxes *b, const uint64_t *edges, uint64_t from, uint64_t to,
                         uint64_t time, uint32_t tag)
{
    uint64_t *fragment = push_words(b, b->edge_count + 4);
    if (!fragment)
        return;
    fragment[0] = from;
    fragment[1] = to;
    memcpy(fragment + 2, edges, b->edge_count * sizeof *edges);
    fragment[b->edge_count + 2] = time;
    fragment[b->edge_count + 3] = tag;
}

void gk_boxes_defer(struct gk_boxes *boxes, uint32_t box, uint32_t tag)
{
    uint64_t now = boxes->deferred++;
    add_fragment(boxes, edges_of(boxes, box), now, now + 1, now, tag);
}

void gk_note_undefined(struct gk_boxes *boxes, uint32_t leaf)
{
    uint32_t since = node_at(boxes, leaf)->defined_since;
    if (since < boxes->deferred)
        add_fragment(boxes, bounds_of(boxes, leaf), since, boxes->deferred, UINT64_MAX, 0);
}

#define EACH_FRAGMENT(fragment, p, first)                 \
    for (uint64_t *fragment = word_at((p)->boxes, first); \
         fragment < word_at((p)->boxes, (p)->boxes->fragment_words); fragment += (p)->length)

static bool is_read(const struct fragments *p, const uint64_t *fragment)
{
    return fragment[p->edge_count] != UINT64_MAX;
}

static bool is_open_read(const struct fragments *p, const uint64_t *fragment)
{
    return is_read(p, fragment) && (p->asked ? p->asked[fragment[p->edge_count + 1]] != GKP_NONE
                                             : fragment[p->edge_count] < p->time);
}

static void fail_reads(struct fragments *p, size_t first)
{
    EACH_FRAGMENT(fragment, p, first)
        if (p->asked) {
            p->asked[fragment[p->edge_count + 1]] = GKP_NONE;
        } else if (is_open_read(p, fragment)) {
            p->time = fragment[p->edge_count];
            p->tag = fragment[p->edge_count + 1];
        }
}

/* Finds the hull of the reads that still matter, and keeps what lies in it. Returns whether there
 * is more to prove. */
static bool clip(struct fragments *p, size_t first, uint64_t *hull)
{
    for (size_t e = 0; e < p->edge_count; e++)
        hull[e] = e % 2 ? 0 : UINT64_MAX;
    EACH_FRAGMENT(fragment, p, first)
        if (is_open_read(p, fragment) && overlap(fragment, fragment, p->edge_count))
            for (size_t e = 0; e < p->edge_count; e++)
                hull[e] = (e % 2 ? larger : smaller)(hull[e], fragment[e]);
    size_t end = first;
    bool has_defined = false;
    EACH_FRAGMENT(fragment, p, first) {
        for (size_t e = 0; e < p->edge_count; e++)
            fragment[e] = (e % 2 ? smaller : larger)(hull[e], fragment[e]);
        if (!overlap(fragment, fragment, p->edge_count) ||
            is_read(p, fragment) != is_open_read(p, fragment))
            continue;
        has_defined |= !is_read(p, fragment);
        memmove(word_at(p->boxes, end), fragment, p->length * sizeof *fragment);
        end += p->length;
    }
    p->boxes->fragment_words = end;
    if (!has_defined)
        fail_reads(p, first);
    return has_defined;
}

/* On how many axes the fragment is shorter than the hull, not counting the axis of `edge`. */
static size_t count_short(const struct fragments *p, const uint64_t *fragment, const uint64_t *hull,
                          size_t edge)
{
    size_t count = 0;
    for (size_t e = 0; e < p->edge_count; e += 2)
        count += e != edge && (fragment[e] != hull[e] || fragment[e + 1] != hull[e + 1]);
    return count;
}

/* An interval that is cut out of an axis, and the total length removed up to its end. */
struct slab {
    uint64_t lo, hi, removed;
};

static int compare_slabs(const void *left, const void *right)
{
    const struct slab *a = left, *b = right;
    return (a->lo > b->lo) - (a->lo < b->lo);
}

static uint64_t without_slabs(uint64_t at, const struct slab *slabs, size_t count)
{
    size_t below = 0;
    while (below < count) {
        size_t middle = below + (count - below) / 2;
        if (slabs[middle].lo < at)
            below = middle + 1;
        else
            count = middle;
    }
    return below ? larger(at, slabs[below - 1].hi) - slabs[below - 1].removed : at;
}

/* Returns whether there were any. */
static bool cut_out_slabs(const struct fragments *p, size_t first, const uint64_t *hull,
                          size_t edge)
{
    struct slab *slabs = p->boxes->slabs.at;
    size_t count = 0, merged = 0;
    EACH_FRAGMENT(fragment, p, first)
        if (!is_read(p, fragment) && count_short(p, fragment, hull, edge) == 0)
            slabs[count++] = (struct slab){fragment[edge], fragment[edge + 1], 0};
    if (count == 0)
        return false;
    qsort(slabs, count, sizeof *slabs, compare_slabs);
    for (uint64_t i = 0, removed = 0; i < count; merged++) {
        struct slab run = slabs[i];
        for (; i < count && slabs[i].lo <= run.hi; i++)
            run.hi = larger(run.hi, slabs[i].hi);
        run.removed = removed += run.hi - run.lo;
        slabs[merged] = run;
    }
    EACH_FRAGMENT(fragment, p, first)
        for (size_t e = edge; e < edge + 2; e++)
            fragment[e] = without_slabs(fragment[e], slabs, merged);
    return true;
}

/* Finds the middle of the edges within the hull on one axis. Returns how many fragments other than
 * slabs the two halves would have, or SIZE_MAX if there are no such edges. */
static size_t try_halves(const struct fragments *p, size_t first, const uint64_t *hull, size_t edge,
                         uint64_t *middle)
{
    uint64_t least = UINT64_MAX, most = 0;
    EACH_FRAGMENT(fragment, p, first)
        for (size_t e = edge; e < edge + 2; e++)
            if (fragment[e] != hull[e]) {
                least = smaller(least, fragment[e]);
                most = larger(most, fragment[e]);
            }
    if (least > most)
        return SIZE_MAX;
    size_t count = 0;
    *middle = least + (most - least) / 2;
    EACH_FRAGMENT(fragment, p, first) {
        uint64_t lo = fragment[edge], hi = fragment[edge + 1];
        size_t others = is_read(p, fragment) ? 2 : count_short(p, fragment, hull, edge);
        count += lo < *middle && others + (lo != hull[edge] || hi < *middle) > 1;
        count += hi > *middle && others + (hi != hull[edge + 1] || lo > *middle) > 1;
    }
    return count;
}

/* After a read of all the hull, the others prove nothing new until a box is undefined. Empties
 * those, and returns whether there were any. */
static bool drop_repeats(const struct fragments *p, size_t first, const uint64_t *hull)
{
    uint64_t from = hull[1], to = hull[1];
    bool has_any = false;
    EACH_FRAGMENT(fragment, p, first)
        if (is_read(p, fragment) && count_short(p, fragment, hull, 0) == 0)
            from = smaller(from, fragment[1]);
    EACH_FRAGMENT(fragment, p, first)
        if (!is_read(p, fragment) && fragment[1] >= from)
            to = smaller(to, fragment[1]);
    EACH_FRAGMENT(fragment, p, first)
        if (is_read(p, fragment) && fragment[0] >= from && fragment[0] < to) {
            fragment[1] = fragment[0];
            has_any = true;
        }
    return has_any;
}

/* Returns whether there is more to prove. */
static bool simplify(struct fragments *p, size_t first, uint64_t *hull)
{
    bool has_more = clip(p, first, hull) && (!drop_repeats(p, first, hull) || clip(p, first, hull));
    for (size_t e = 0; has_more && e < p->edge_count; e += 2)
        has_more = !cut_out_slabs(p, first, hull, e) || clip(p, first, hull);
    return has_more;
}

/* Proves the fragments from `first` on, and pops them. */
static void prove(struct fragments *p, size_t first)
{
    struct gk_boxes *b = p->boxes;
    uint64_t hull[2 * AXES] = {0};
    while (!b->lacks_memory && simplify(p, first, hull)) {
        size_t fewest = SIZE_MAX, edge = 0, end = b->fragment_words;
        uint64_t middle = 0, tried = 0;
        for (size_t e = 0; e < p->edge_count; e += 2) {
            size_t count = try_halves(p, first, hull, e, &tried);
            if (count < fewest) {
                fewest = count;
                edge = e;
                middle = tried;
            }
        }
        if (fewest == SIZE_MAX || !push_words(b, end - first)) /* a box holds all the reads */
            break;
        memcpy(word_at(b, end), word_at(b, first), (end - first) * sizeof(uint64_t));
        EACH_FRAGMENT(fragment, p, end)
            fragment[edge + 1] = smaller(fragment[edge + 1], middle);
        prove(p, end);
        EACH_FRAGMENT(fragment, p, first)
            fragment[edge] = larger(fragment[edge], middle);
    }
    b->fragment_words = first;
}

static struct fragments prove_from(struct gk_boxes *b, size_t first, uint32_t *asked)
{
    struct fragments p = {b, b->edge_count + 2, b->edge_count + 4, UINT64_MAX, 0, asked};
    b->lacks_memory |=
        !gk_reserve(&b->slabs, (b->fragment_words - first) / p.length * sizeof(struct slab));
    prove(&p, first);
    return p;
}

bool gk_boxes_prove_deferred(struct gk_boxes *boxes, bool *holds, uint32_t *tag)
{
    *holds = true;
    if (boxes->deferred > 0) {
        gk_boxes_undefine(boxes, 0);
        struct fragments p = prove_from(boxes, 0, NULL);
        *holds = p.time == UINT64_MAX;
        *tag = (uint32_t)p.tag;
    }
    return !boxes->lacks_memory;
}

void gk_boxes_ask(struct gk_boxes *boxes, uint32_t box)
{
    if (gk_boxes_are_plainly_defined(boxes, box) || boxes->steps_left >= 0)
        return;
    boxes->lacks_memory |=
        !gk_reserve(&boxes->asked, (boxes->asked_count + (size_t)1) * sizeof box);
    if (!boxes->lacks_memory)
        numbers(boxes->asked)[boxes->asked_count++] = box;
}

/* The batch goes through every defined box, which does not pay for a few questions. */
void gk_boxes_answer(struct gk_boxes *boxes)
{
    uint32_t *asked = boxes->asked.at, count = boxes->asked_count;
    boxes->asked_count = 0;
    if (count <= FEW_QUESTIONS) {
        for (uint32_t i = 0; i < count; i++)
            gk_boxes_are_defined(boxes, asked[i]);
        return;
    }
    size_t first = boxes->fragment_words;
    for (uint32_t i = 0; i < boxes->defined_count; i++)
        add_fragment(boxes, bounds_of(boxes, numbers(boxes->defined)[i]), 0, 1, UINT64_MAX, 0);
    for (uint32_t i = 0; i < count; i++)
        add_fragment(boxes, edges_of(boxes, asked[i]), 0, 1, 0, i);
    prove_from(boxes, first, asked);
    for (uint32_t i = 0; i < count && !boxes->lacks_memory; i++)
        if (asked[i] != GKP_NONE)
            gk_boxes_define(boxes, asked[i]);
}
