#include "compiler/commands/run_poison.h"

#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/plan/move.h"

enum { LEAST_REDZONE = 16 << 10, MOST_REDZONE = 1 << 20 };

static void mark_modes(const gkrt_instance *instance, const struct gkp_op *op, uint32_t argument,
                       struct poisoned_copy *g)
{
    const gkrt_plan *plan = instance->plan;
    for (uint32_t i = op->accesses.first; i < gk_end(op->accesses); i++) {
        const struct gkp_access *access = &plan->accesses.at[i];
        if (access->argument != argument || access->buffer == GKP_NONE)
            continue;
        struct gk_move move;
        unsigned char mode = (access->mode | g->view->mode) & (GKP_READ | GKP_WRITE);
        struct present_view part = present_view_of(instance, access, g->width);
        gk_describe_move(access->rank, part.axes, NULL, 1, &move);
        if (part.span > 0)
            gk_move_on_host(&move, g->modes + g->redzone + (part.offset - g->present.offset),
                            &mode);
    }
}

static gkrt_status transfer(gkrt_instance *instance, const struct poisoned_copy *g, bool upload,
                            void *to, const void *from, size_t elements)
{
    return elements ? gk_move_bytes(instance, g->context->backend == &gk_host_backend, upload, to,
                                    from, elements * g->width)
                    : GKRT_OK;
}

gkrt_status open_poisoned_copy(gkrt_instance *instance, const struct gkp_op *op, uint32_t argument,
                               struct poisoned_copy *g)
{
    const gkrt_plan *plan = instance->plan;
    const struct gkp_argument *a = &plan->arguments.at[op->arguments.first + argument];
    g->name = gk_string(
        plan, plan->parameters.at[plan->kernels.at[op->kernel].parameters.first + argument].name);
    g->context = &instance->places[gk_place_of(instance, op)].context;
    g->view = &plan->accesses.at[a->index];
    g->scratch = g->view->mode & GKP_SCRATCH;
    g->holds_partials = strncmp(g->name, "gkc_partials", strlen("gkc_partials")) == 0;
    g->width = gk_types[a->type].size;
    g->present = present_view_of(instance, g->view, g->width);
    g->span = g->present.span;
    size_t alignment =
        MAX(g->view->buffer == GKP_NONE ? 1 : plan->buffers.at[g->view->buffer].alignment, 256);
    g->redzone = gk_align_up(MAX(LEAST_REDZONE, MIN(g->span * g->width, MOST_REDZONE)), alignment) /
                 g->width;
    g->count = g->span + 2 * g->redzone;
    g->modes = pool_allocate(&g->pool, g->count, 1);
    g->original = pool_allocate(&g->pool, g->span, g->width);
    g->image = pool_allocate(&g->pool, g->count, g->width);
    g->kept = pool_allocate(&g->pool, g->span, g->width);
    g->changed = POOL_ARRAY(&g->pool, bool, g->span);
    g->real = instance->slots[op->arguments.first + argument].address;
    mark_modes(instance, op, argument, g);
    GK_TRY(GK_IN(g->context,
                 gk_allocate(g->context->backend, g->count * g->width, alignment, &g->memory)));
    g->slot.address = g->memory.start + g->redzone * g->width;
    return transfer(instance, g, false, g->original, g->real, g->span);
}

void close_poisoned_copy(struct poisoned_copy *g)
{
    GK_CLEAN_UP_IN(g->context, gk_release(g->context->backend, &g->memory));
    pool_free(&g->pool);
}

/* The end of the run of elements that share the mode of `first`. */
static size_t end_of_run(const struct poisoned_copy *g, size_t first)
{
    size_t end = first + 1;
    while (end < g->count && g->modes[end] == g->modes[first])
        end++;
    return end;
}

#define EACH_RUN(first, end, g) \
    for (size_t first = 0, end; first < (g)->count && (end = end_of_run(g, first)); first = end)

gkrt_status upload_copy(gkrt_instance *instance, struct poisoned_copy *g)
{
    EACH_RUN(first, end, g) {
        unsigned char *to = g->image + first * g->width;
        if (g->modes[first] & GKP_READ)
            memcpy(to, g->original + (first - g->redzone) * g->width, (end - first) * g->width);
        else
            memset(to, g->modes[first] ? g->inner_poison : g->outer_poison,
                   (end - first) * g->width);
    }
    return transfer(instance, g, true, g->memory.start, g->image, g->count);
}

gkrt_status download_copy(gkrt_instance *instance, struct poisoned_copy *g)
{
    return transfer(instance, g, false, g->image, g->memory.start, g->count);
}

/* The real span is read again: another argument's elements may lie in its gaps. */
gkrt_status commit_copy(gkrt_instance *instance, struct poisoned_copy *g)
{
    if (g->scratch || !(memchr(g->modes, GKP_WRITE, g->count) ||
                        memchr(g->modes, GKP_READ | GKP_WRITE, g->count)))
        return GKRT_OK;
    GK_TRY(transfer(instance, g, false, g->original, g->real, g->span));
    EACH_RUN(first, end, g) {
        size_t at = (first - g->redzone) * g->width;
        if (g->modes[first] & GKP_WRITE)
            memcpy(g->original + at, g->kept + at, (end - first) * g->width);
    }
    return transfer(instance, g, true, g->real, g->original, g->span);
}

static bool is_all(const unsigned char *bytes, size_t size, unsigned char value)
{
    return bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static bool is_unchanged(const struct poisoned_copy *g, size_t first, size_t count)
{
    const unsigned char *now = g->image + first * g->width;
    if (g->modes[first] == 0)
        return is_all(now, count * g->width, g->outer_poison);
    const unsigned char *before = g->original + (first - g->redzone) * g->width;
    return XXH3_64bits(now, count * g->width) == XXH3_64bits(before, count * g->width);
}

size_t find_forbidden_write(const struct poisoned_copy *g)
{
    EACH_RUN(first, end, g) {
        if ((g->modes[first] & GKP_WRITE) || is_unchanged(g, first, end - first))
            continue;
        while (is_unchanged(g, first, 1))
            first++;
        return first;
    }
    return SIZE_MAX;
}

uint64_t record_results(struct poisoned_copy *g, uint64_t digest)
{
    EACH_RUN(first, end, g) {
        if (g->scratch || g->holds_partials || !(g->modes[first] & GKP_WRITE))
            continue;
        digest =
            XXH3_64bits_withSeed(g->image + first * g->width, (end - first) * g->width, digest);
        for (size_t i = first; i < end; i++)
            g->changed[i - g->redzone] =
                g->changed[i - g->redzone] ||
                !is_all(g->image + i * g->width, g->width, g->inner_poison);
    }
    return digest;
}

size_t find_unwritten(const struct poisoned_copy *g, size_t run)
{
    for (size_t i = 0, length = 0; !g->scratch && !g->holds_partials && i < g->span; i++) {
        length = g->modes[g->redzone + i] == GKP_WRITE && !g->changed[i] ? length + 1 : 0;
        if (length > 0 && length * g->width >= run)
            return g->redzone + i + 1 - length;
    }
    return SIZE_MAX;
}

struct text describe_element(const struct poisoned_copy *g, size_t element)
{
    struct text out;
    if (element < g->redzone || element >= g->redzone + g->span) {
        bool before = element < g->redzone;
        size_t distance = before ? g->redzone - element : element + 1 - g->redzone - g->span;
        snprintf(out.text, sizeof out.text, "%zu element%s %s", distance, plural(distance),
                 before ? "before its start" : "past its end");
        return out;
    }
    if (g->view->rank == 0)
        return (struct text){"at [0]"};
    size_t rest = element - g->redzone, at = (size_t)snprintf(out.text, sizeof out.text, "at [");
    for (uint32_t i = 0; i < g->view->rank; i++) {
        size_t stride = MAX(g->present.axes[i].stride, 1);
        at += (size_t)snprintf(out.text + at, sizeof out.text - at, "%s%zu", i ? ", " : "",
                               rest / stride);
        rest %= stride;
    }
    snprintf(out.text + at, sizeof out.text - at, "]");
    return out;
}
