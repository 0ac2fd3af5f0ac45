/* Chooses the warps that stand for a launch. The first block and a block's first warp often have
 * work of their own, so each stands only for itself. */
#include "compiler/ptx/warp.h"

enum { SAMPLED_BLOCKS = 3, SAMPLED_WARPS = 2 };
/* Instructions. A warp that is cut short counts for what it has done. */
enum { MOST_FOR_A_WARP = 300000, ENOUGH_FOR_A_LAUNCH = 40000, MOST_FOR_A_TRIAL = 20000 };

struct sampler *new_sampler(struct pool *pool, const struct ptx_module *m)
{
    struct sampler *s = POOL_NEW(pool, struct sampler);
    s->pool = pool;
    s->module = m;
    s->routines = POOL_ARRAY(pool, struct routine *, m->functions.count);
    return s;
}

static void forget_times(struct sampler *s)
{
    EACH(r, s->entered) {
        for (size_t k = 0; k < (*r)->body->symbols.count; k++) {
            (*r)->values[k].ready = (struct moment){0};
            (*r)->values[k].flags = s->trial ? 0 : (*r)->values[k].flags;
        }
        s->steps += (*r)->body->symbols.count / 32;
        (*r)->was_entered = false;
    }
    s->entered.count = 0;
}

static void run_warp(struct sampler *s, struct routine *kernel, uint32_t warp)
{
    uint32_t threads = s->launch->block[0] * s->launch->block[1] * s->launch->block[2],
             lanes = MIN(threads - warp * LANES, LANES);
    s->first_thread = warp * LANES;
    s->warp_epoch++;
    s->most_steps = s->steps + (s->trial ? MOST_FOR_A_TRIAL : MOST_FOR_A_WARP);
    s->demands = (struct demands){0};
    s->opened = s->latest = s->copies_done = (struct moment){0};
    s->global_stores = s->shared_stores = (struct store_order){.base = NONE};
    s->issuing = 0;
    run_routine(s, kernel, UINT32_MAX >> (LANES - lanes));
    forget_times(s);
}

/* The middle of the nth of so many equal parts. */
static uint32_t middle_of(uint32_t extent, uint32_t nth, uint32_t parts)
{
    return (uint32_t)((uint64_t)extent * (2 * nth + 1) / (2 * parts));
}

static double count_blocks(const struct sampled_launch *launch)
{
    return (double)launch->grid[0] * launch->grid[1] * launch->grid[2];
}

/* Returns the time of its slowest warp. */
static struct moment run_block(struct sampler *s, struct routine *kernel, struct demands *sum)
{
    uint32_t others = (s->launch->block[0] * s->launch->block[1] * s->launch->block[2] - 1) / LANES;
    s->block_epoch++;
    run_warp(s, kernel, 0);
    /* A few blocks take as long as their slowest warp, which may be any. */
    bool tries_all =
        count_blocks(s->launch) <= SAMPLED_BLOCKS && s->steps * others < ENOUGH_FOR_A_LAUNCH;
    uint32_t count = tries_all ? others : MIN(others, SAMPLED_WARPS);
    struct moment longest = s->opened;
    *sum = s->demands;
    for (uint32_t k = 0; k < count; k++) {
        run_warp(s, kernel, 1 + middle_of(others, k, count));
        add_demands(sum, &s->demands, (double)others / count);
        longest = later(longest, s->opened);
    }
    return longest;
}

static void add_block(struct sample *sample, const struct demands *demands, struct moment time,
                      double share)
{
    add_demands(&sample->block, demands, share);
    sample->usual.cycles += share * time.cycles;
    sample->usual.trips += share * time.trips;
    sample->longest = later(sample->longest, time);
}

bool sample_launch(struct sampler *s, const struct ptx_function *kernel,
                   const struct sampled_launch *launch, uint64_t *steps, struct sample *sample)
{
    struct routine *r = find_routine(s, kernel);
    if (!r)
        return false;
    s->launch = launch;
    s->steps = s->random = 0;
    s->moves_unseen_data = false;
    memset(s->block, 0, sizeof s->block);
    double blocks = count_blocks(launch);
    struct demands demands;
    struct moment time = run_block(s, r, &demands);
    uint32_t count = (uint32_t)MIN(
        blocks - 1, s->steps * SAMPLED_BLOCKS > ENOUGH_FOR_A_LAUNCH ? 1 : SAMPLED_BLOCKS);
    *sample = (struct sample){0};
    add_block(sample, &demands, time, 1 / blocks);
    /* The axes take their parts in different orders, which keeps off the grid's diagonal. */
    for (uint32_t k = 0; k < count; k++) {
        for (uint32_t axis = 0; axis < 3; axis++)
            s->block[axis] = middle_of(launch->grid[axis], (k + axis) % count, count);
        time = run_block(s, r, &demands);
        add_block(sample, &demands, time, (blocks - 1) / blocks / count);
    }
    sample->moves_unseen_data = s->moves_unseen_data;
    *steps += s->steps;
    return true;
}

void try_warp(struct sampler *s, const struct ptx_function *kernel,
              const struct sampled_launch *launch, uint64_t *steps, struct trial *trial)
{
    struct routine *r = find_routine(s, kernel);
    trial->is_unsure = !r;
    trial->barriers = 0;
    if (!r)
        return;
    s->launch = launch;
    s->trial = trial;
    s->steps = s->random = 0;
    memcpy(s->block, trial->block, sizeof s->block);
    run_warp(s, r, trial->warp);
    trial->is_unsure |= s->steps >= s->most_steps;
    *steps += s->steps;
}
