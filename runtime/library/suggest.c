/* Chooses a block and a grid for a problem's size. Of the block sizes that keep most threads
 * resident it takes the nearest to 256, but a smaller one if that leaves multiprocessors idle. */
#include "runtime/library/library.h"
#include "runtime/plan/plan.h"

enum { WARP = 32, USUAL_BLOCK = 256, MOST_DEPTH = 64, MOST_HIGHER_BLOCKS = 65535 };

struct problem {
    gkrt_kernel *kernel;
    const struct gk_device_context *context;
    size_t extents[3];
    int most_threads, processors;
};

/* The axis to double next, or -1. A warp along x comes first, for wide accesses; but before that,
 * an axis whose grid would be too long. */
static int axis_to_grow(const struct problem *p, const uint32_t block[3])
{
    int chosen = -1;
    for (int i = 1; i < 3; i++)
        if (GK_DIVIDE_UP(p->extents[i], block[i]) > MOST_HIGHER_BLOCKS &&
            (i == 1 || block[i] < MOST_DEPTH))
            return i;
    if (block[0] < WARP && block[0] < p->extents[0])
        return 0;
    for (int i = 0; i < 3; i++)
        if (block[i] < p->extents[i] && (i < 2 || block[i] < MOST_DEPTH) &&
            (chosen < 0 || block[i] < block[chosen]))
            chosen = i;
    return chosen;
}

/* Returns the number of blocks, or 0 if the grid is beyond CUDA's limits. */
static double shape(const struct problem *p, uint32_t threads, gkrt_launch *launch)
{
    uint32_t *block = launch->block;
    double blocks = 1;
    block[0] = block[1] = block[2] = 1;
    if (p->extents[1] == 1 && p->extents[2] == 1)
        block[0] = threads;
    for (int axis; 2 * gk_block_threads(launch) <= threads && (axis = axis_to_grow(p, block)) >= 0;)
        block[axis] *= 2;
    for (int i = 0; i < 3; i++) {
        uint64_t step = launch->cluster[i] ? launch->cluster[i] : 1;
        uint64_t count = GK_DIVIDE_UP(GK_DIVIDE_UP(p->extents[i], block[i]), step);
        if (count > (i ? MOST_HIGHER_BLOCKS : INT32_MAX) / step)
            return 0;
        launch->grid[i] = (uint32_t)(count * step);
        blocks *= launch->grid[i];
    }
    return blocks;
}

static uint32_t distance_from_usual(uint32_t threads)
{
    return threads > USUAL_BLOCK ? threads - USUAL_BLOCK : 2 * (USUAL_BLOCK - threads);
}

static gkrt_status choose(struct problem *p, gkrt_launch *launch)
{
    const struct gk_backend *backend = p->context->backend;
    enum { MULTIPROCESSOR_COUNT = 16 };
    GK_TRY(backend->loader->get(p->kernel, p->context->device, GKRT_KERNEL_MAX_THREADS,
                                &p->most_threads));
    GK_TRY(backend->gpus->attribute(p->context->device, MULTIPROCESSOR_COUNT, &p->processors));
    for (int i = 0, required; i < 3; i++) {
        GK_TRY(backend->loader->get(p->kernel, p->context->device,
                                    GKRT_KERNEL_REQUIRED_CLUSTER_X + i, &required));
        launch->cluster[i] = required > 0 ? (uint32_t)required : launch->cluster[i];
    }
    gkrt_launch trial = *launch;
    double best = 0,
           elements = (double)p->extents[0] * (double)p->extents[1] * (double)p->extents[2];
    int first = p->most_threads < WARP ? p->most_threads : WARP;
    for (int threads = first; threads <= p->most_threads; threads += WARP) {
        int resident;
        double blocks = shape(p, (uint32_t)threads, &trial), size = gk_block_threads(&trial);
        GK_TRY(backend->loader->count_resident(p->kernel, p->context, &trial, &resident));
        /* The threads at work on each multiprocessor, and the share of those that have any. */
        double working = resident * size, offered = elements / p->processors;
        double score = blocks == 0 || resident == 0
                           ? 0
                           : (working < offered ? working : offered) *
                                 (blocks < p->processors ? blocks / p->processors : 1);
        if (score > best ||
            (score == best && best > 0 &&
             distance_from_usual((uint32_t)size) < distance_from_usual(gk_block_threads(launch)))) {
            best = score;
            *launch = trial;
        }
    }
    return best > 0
               ? GKRT_OK
               : GK_FAIL(GKRT_BAD_ARGUMENT, "no grid and block of this kernel cover that problem");
}

gkrt_status gkrt_kernel_suggest(gkrt_kernel *kernel, int device, const size_t *extents, size_t rank,
                                gkrt_launch *launch)
{
    struct gk_stream *stream;
    GK_NEED_KERNEL(kernel, extents);
    GK_NEED_ROOM(launch);
    if (rank < 1 || rank > 3)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "a problem has 1 to 3 extents, not %zu", rank);
    GK_TRY(gk_library_stream_on(kernel->library, device, &stream));
    struct problem p = {kernel, &stream->context, .extents = {1, 1, 1}};
    gkrt_launch chosen = *launch;
    bool empty = false;
    for (size_t i = 0; i < rank; i++) {
        p.extents[i] = extents[i];
        empty |= extents[i] == 0;
    }
    for (int i = 0; i < 3; i++) {
        chosen.grid[i] = !empty;
        chosen.block[i] = 1;
    }
    if (!empty && stream->context.backend->gpus)
        GK_TRY(GK_IN(p.context, choose(&p, &chosen)));
    *launch = chosen;
    return GKRT_OK;
}
