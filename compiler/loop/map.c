/* Gives a program's points to threads. The order of a reduction depends only on its iteration space
 * and the machine, never on what it is joined with. */
#include "compiler/ir/run_sizes.h"
#include "compiler/loop/fuse.h"
#include "compiler/loop/loops.h"

enum { LEAST_ROUNDS_TO_SPLIT = 8, ITEMS_OF_A_THREAD = 16, ITEMS_OF_A_LONE_THREAD = 8 };

static int64_t full_threads(const struct machine *machine)
{
    return full_grid(machine) * USUAL_BLOCK;
}

/* Where there are rows enough to fill the GPU, a thread takes what its registers can keep. */
static struct mapping order_reduction(const struct machine *machine, const struct loop_nest *f)
{
    int64_t items = count_points(f, true), results = count_points(f, false);
    int spread = power_of_two(GK_DIVIDE_UP(items, LANES), USUAL_BLOCK),
        kept = power_of_two(GK_DIVIDE_UP(items, ITEMS_OF_A_THREAD), USUAL_BLOCK);
    struct mapping m = {.is_in_rows = is_reduced(f, f->space.rank - 1)};
    kept = MAX(MAX(kept, MIN(spread, WARP)),
               power_of_two(GK_DIVIDE_UP(items, LANES * MOST_ROW_ROUNDS), LARGEST_BLOCK));
    if (m.is_in_rows)
        m.thread_group = results * kept >= full_threads(machine) ? kept : spread;
    else
        m.thread_group = results >= full_threads(machine)
                             ? 1
                             : MIN(spread, USUAL_BLOCK / power_of_two(results, WARP));
    int64_t rounds = GK_DIVIDE_UP(items, (int64_t)LANES * m.thread_group),
            blocks = GK_DIVIDE_UP(results * m.thread_group, USUAL_BLOCK);
    m.split_factor =
        rounds <= LEAST_ROUNDS_TO_SPLIT ? 1 : MAX(MIN(rounds, full_grid(machine) / blocks), 1);
    return m;
}

bool choose_team(const struct machine *machine, struct program *p)
{
    int64_t teams = element_count(&p->batch), points = 1, row = 0;
    int least = 1;
    p->is_interleaved = p->batch.rank > 0;
    EACH(step, p->steps) {
        const struct loop_nest *f = &step->nest;
        int64_t own = count_on_axes(&f->space, own_bits(p, step));
        points = MAX(points, own);
        p->is_interleaved &= own == 1 || (batch_bits(p, step) >> (f->space.rank - 1) & 1);
        if (!f->reduced)
            continue;
        struct mapping m = order_reduction(machine, f);
        if (m.split_factor > 1)
            return false;
        least = MAX(least, m.thread_group);
        row = own_bits(p, step) == f->reduced ? MAX(row, own) : row;
    }
    int each = teams * GK_DIVIDE_UP(points, ITEMS_OF_A_THREAD) >= full_threads(machine)
                   ? ITEMS_OF_A_THREAD
               : teams > machine->processors ? LANES
                                             : 1;
    int most = p->is_interleaved             ? USUAL_BLOCK / WARP
               : teams > machine->processors ? USUAL_BLOCK
                                             : LARGEST_BLOCK;
    bool is_settled = points <= row || (points <= ITEMS_OF_A_LONE_THREAD && teams >= WARP);
    p->team = MAX(least, is_settled ? 1 : power_of_two(GK_DIVIDE_UP(points, each), most));
    /* A warp must not hold a second team that only repeats the first, since a test could part them.
     */
    p->team = teams == 1 && p->team > 1 ? MAX(p->team, WARP) : p->team;
    p->is_interleaved &= p->team > 1;
    p->block = p->is_interleaved
                   ? USUAL_BLOCK
                   : power_of_two(teams * p->team / MAX(2 * machine->processors, 1), USUAL_BLOCK);
    p->block = MAX(MAX(p->block, WARP), p->team);
    return true;
}

void map_step(const struct machine *machine, const struct program *p, struct step *step)
{
    const struct loop_nest *f = &step->nest;
    struct mapping *m = &step->mapping;
    int threads = p->is_joined ? p->team : p->block;
    if (f->reduced) {
        *m = order_reduction(machine, f);
    } else {
        m->thread_group = threads;
        m->split_factor = 1;
        m->is_in_rows = !p->is_interleaved;
    }
    m->item_axes = f->reduced ? f->reduced : own_bits(p, step);
    m->result_axes = own_bits(p, step) & ~m->item_axes;
    m->items = count_on_axes(&f->space, m->item_axes);
    m->results = count_on_axes(&f->space, m->result_axes);
    m->thread_stride =
        m->is_in_rows ? 1 : (p->is_interleaved ? p->block : threads) / m->thread_group;
}

const struct lane_count host_lanes[] = {{1024, 64}, {64, 16}, {0, 1}};

size_t find_host_lanes(int64_t length)
{
    size_t i = 0;
    while (length < host_lanes[i].least)
        i++;
    return i;
}

struct chunks find_chunks(const struct loop_nest *f)
{
    if (!is_whole_reduction(f))
        return (struct chunks){1, 1};
    int64_t rows = f->space.extents[0],
            wanted = MAX(MIN(element_count(&f->space) / LEAST_CHUNK, MOST_CHUNKS), 1),
            lanes = f->space.rank == 1 ? host_lanes[find_host_lanes(rows)].lanes : 1,
            length = ((rows - 1) / wanted / lanes + 1) * lanes, count = (rows - 1) / length + 1;
    return (struct chunks){count > 1 && varying_axes(&f->space) ? MOST_CHUNKS : count, length};
}

/* There is a share for each stretch of work that is worth a thread, at the present lengths. */
static uint32_t count_shares(const struct loop_target *t, const struct program *p)
{
    const struct module *module = t->module;
    const struct loop_nest *f = &p->steps.items->nest;
    const struct shape *space = p->is_joined ? &p->batch : &f->space;
    double worthwhile =
        MAX(p->flops / t->machine->flops, p->bytes / t->machine->bandwidth) / shortest_share;
    int64_t most = MIN(t->streams, p->is_joined            ? element_count(space)
                                   : is_whole_reduction(f) ? find_chunks(f).count
                                                           : count_points(f, false));
    if (t->machine->backend != GKP_HOST || MIN(worthwhile, (double)most) < 2)
        return NONE;
    if (!varying_axes(space))
        return integer_expression(module, (int64_t)MIN(worthwhile, (double)most));
    int64_t points = (int64_t)((double)element_count(space) / worthwhile) + 1;
    uint32_t shares = operation_on(module->context, GKP_DIVIDE, count_of_axes(module, space, ~0U),
                                   integer_expression(module, points));
    shares = operation_on(module->context, GKP_MINIMUM, shares, integer_expression(module, most));
    return operation_on(module->context, GKP_MAXIMUM, shares, integer_expression(module, 1));
}

static void count_alone(const struct module *module, struct program *p)
{
    struct access *views = list_views(p);
    struct work work = count_work(module, &p->steps.items->nest, views);
    p->flops = work.flops;
    p->bytes = work.bytes;
    free(views);
}

void map_loops(const struct loop_target *t, struct program *p)
{
    if (!p->is_joined)
        count_alone(t->module, p);
    if (p->kind == HOST_CODE) {
        p->shares = count_shares(t, p);
        return;
    }
    const struct loop_nest *f = &p->steps.items->nest;
    if (!p->is_joined)
        p->block = MAX(f->reduced ? order_reduction(t->machine, f).thread_group : 1, USUAL_BLOCK);
    EACH(step, p->steps)
        map_step(t->machine, p, step);
}
