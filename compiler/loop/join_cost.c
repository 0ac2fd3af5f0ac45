/* Estimates a program's time as one kernel, and as an op for each of its nests. Lengths count at
 * their bounds, since one kernel can be far slower at a size that it was not chosen for. */
#include <math.h>

#include "compiler/loop/fuse.h"
#include "compiler/loop/loops.h"

/* In cycles of a GPU: a step of one thread, of a team with its barrier, and a team's reduction. */
enum { THREAD_STEP = 60, TEAM_STEP = 400, TEAM_REDUCTION = 400 };
/* The instructions that find a point and its addresses. */
enum { INDEXING = 12 };
/* What a multiprocessor moves in a cycle from its own cache, and how much of that is a team's. */
enum { NEAR_BYTES = 64, NEAR_CACHE = 128 << 10 };
/* A loop that is entered makes at least this many passes, as far as the estimate goes. */
enum { FEW_PASSES = 4 };
static const double host_step = 100e-9; /* seconds */

struct estimate {
    double apart;                /* seconds */
    double flops, bytes, cycles; /* of all the steps, as often as they run */
    double threads;              /* the most points that one of them has */
};

static double count_passes(const struct module *module, const struct step *step)
{
    struct known_range facts = facts_about(module, step->count);
    if (is_constant_number(module, step->count))
        return (double)MAX(facts.values.most, 0);
    double planned = facts.last_index ? (double)facts.values.most / 2 : gk_as_real(facts.planned);
    return MIN(MAX(planned, FEW_PASSES), INT32_MAX);
}

static double time_alone(const struct loop_target *t, const struct program *p,
                         const struct loop_nest *f, struct work work)
{
    const struct machine *m = t->machine;
    if (p->kind == HOST_CODE) {
        double seconds = MAX((work.flops + work.loads) / m->flops, work.bytes / m->bandwidth);
        return host_step + MAX(seconds / t->streams, MIN(seconds, shortest_share));
    }
    double missed = work.bytes > (double)m->cache / 2 ? work.bytes : 0;
    return 1e-12 * (double)MAX(m->dependent_launch, m->launch * 3 / 4) +
           (TEAM_STEP + (f->reduced ? 2 * TEAM_REDUCTION : 0)) / clock_of(m) +
           MAX(work.flops / m->flops, seconds_to_move(m, work.bytes, missed));
}

/* What is the same for all of a team's items is done once by each thread, or by the host's one. */
static double count_shared_work(const struct program *p, const struct step *step)
{
    const struct loop_nest *f = &step->nest;
    bool *uniform = find_uniform(f), *in_team = find_constant_along(f, own_bits(p, step));
    double each = 0, spared = (double)element_count(&f->space) -
                              (double)element_count(&p->batch) * MAX(p->team, 1);
    for (size_t i = 0; i < f->nodes.count; i++)
        if (in_team[i] && !uniform[i] && !f->nodes.items[i].in_epilogue)
            each += flops_of_node(&f->nodes.items[i]) + touches_memory(&f->nodes.items[i]);
    free(uniform);
    free(in_team);
    return each * MAX(spared, 0);
}

/* In a loop, a thread waits for its loads in each of its rounds. */
static double count_cycles(const struct program *p, const struct step *step)
{
    double own = (double)count_on_axes(&step->nest.space, own_bits(p, step)),
           rounds = step->loops ? ceil(own / (LANES * MAX(p->team, 1))) : 1;
    return p->team > 1 ? TEAM_STEP * rounds + (step->nest.reduced ? TEAM_REDUCTION : 0)
                       : THREAD_STEP;
}

/* `traffic`, by operand, gets the bytes that all its nodes move. */
static struct estimate add_up(const struct loop_target *t, const struct program *p, double *traffic)
{
    struct estimate all = {0};
    double weights[GKP_MAX_NESTING + 2] = {1}, *weight = weights;
    struct access *views = list_views(p);
    EACH(step, p->steps) {
        const struct loop_nest *f = &step->nest;
        if (opens_body(step)) {
            weight[1] = *weight * (step->kind == LOOP_STEP ? count_passes(t->module, step) : 0.5);
            weight++;
        }
        weight -= step->kind == END_STEP;
        if (f->nodes.count == 0)
            continue;
        struct work work = count_work(t->module, f, views);
        all.apart += *weight * time_alone(t, p, f, work);
        all.flops += *weight * (work.flops + work.loads - count_shared_work(p, step));
        all.bytes += *weight * work.bytes;
        if (p->has_loops && p->team > 1)
            all.flops += *weight * (work.loads * (GPU_LOAD - 1) +
                                    INDEXING * (double)element_count(&f->space));
        all.cycles += *weight * count_cycles(p, step);
        all.threads = MAX(all.threads, (double)element_count(&f->space));
        EACH(node, f->nodes)
            if (traffic && touches_memory(node))
                traffic[node->source] += *weight * count_node_bytes(t->module, f, views, node);
    }
    free(views);
    return all;
}

double time_apart(const struct loop_target *t, const struct program *p)
{
    return add_up(t, p, NULL).apart;
}

/* What a team reads again it finds near, if that fits. A temporary of its own never leaves it. */
static double count_far_bytes(const struct loop_target *t, const struct program *p,
                              const double *traffic)
{
    double once = 0, always = 0, held = 0;
    for (uint32_t i = 0; i < p->operands.count; i++) {
        const struct operand *o = &p->operands.items[i];
        if (!holds_data(t->module, &o->view))
            continue;
        double bytes = (double)count_elements(t->module, &o->view) *
                       gk_types[access_type(t->module, &o->view)].size;
        if (moves_in_kernel(t->module, p, &o->view))
            bytes = (double)t->module->buffers.items[o->view.buffer].size;
        always += traffic[i];
        held += traffic[i] > bytes ? bytes : 0;
        once += o->is_private ? 0 : MIN(traffic[i], bytes * (o->view.mode == READS ? 1 : 2));
    }
    held /= (double)element_count(&p->batch);
    return held <= NEAR_CACHE ? once : held <= 4 * NEAR_CACHE ? (once + always) / 2 : always;
}

double time_joined(const struct loop_target *t, struct program *p)
{
    return p->kind == HOST_CODE || choose_team(t->machine, p) ? time_in_teams(t, p) : INFINITY;
}

double time_in_teams(const struct loop_target *t, struct program *p)
{
    const struct machine *m = t->machine;
    double *traffic = NEW_ARRAY(double, p->operands.count),
           teams = (double)element_count(&p->batch);
    struct estimate all = add_up(t, p, traffic);
    double far = count_far_bytes(t, p, traffic), seconds;
    free(traffic);
    if (p->kind == HOST_CODE) {
        seconds = MAX(all.flops / m->flops, (far + (all.bytes - far) / 4) / m->bandwidth);
        seconds = host_step + MAX(seconds / MIN(teams, t->streams), MIN(seconds, shortest_share));
    } else {
        double processors = MAX(m->processors, 1),
               used = MIN(ceil(teams * p->team / p->block), processors),
               busy = MIN(MIN(teams * p->team, all.threads) / used / (2 * LANES * WARP), 1),
               missed = far > (double)m->cache / 2 ? far : 0;
        seconds = MAX(all.flops / (m->flops / 2 * used / processors * busy),
                      MAX(seconds_to_move(m, far, missed) / MIN(2 * used / processors, 1),
                          all.bytes / (used * NEAR_BYTES * clock_of(m))));
        seconds += 1e-12 * (double)m->launch + all.cycles / clock_of(m);
    }
    p->flops = all.flops;
    p->bytes = far;
    p->seconds = p->has_loops ? seconds : 0;
    return seconds;
}
