/* Replays a piece: on the calling thread alone while its ops take less time than handing them
 * between cores would, and otherwise with the workers. Times are measured, since declared costs
 * may be absent or depend on scalars. */
#include <stdlib.h>

#include "runtime/device/ranges.h"
#include "runtime/host/workers.h"

enum { MOST_OPS_BETWEEN_CLOCKS = 128 };

struct gk_host_player {
    struct gk_crew *crew;     /* NULL with one thread */
    struct gk_route routes[]; /* by piece */
};

gkrt_status gk_host_run_op(gkrt_instance *instance, const struct gkp_op *op, void **arguments)
{
    if (instance->observer)
        instance->observer(instance->observer_context, op, false);
    if (instance->traced)
        gk_push_range(gk_op_label(instance->plan, op).text);
    gkrt_status status = gk_call_op(instance, op, arguments);
    gk_enter_default_float_mode();
    if (instance->traced)
        gk_pop_range();
    if (instance->observer)
        instance->observer(instance->observer_context, op, true);
    return status;
}

void gk_take_careful_step(gkrt_instance *instance, const struct gk_route *route, uint32_t position)
{
    const struct gk_step *step = &route->steps[position];
    if (instance->run_has_failed)
        return;
    if (step->kernel.caller && !instance->observer && !instance->traced) {
        step->kernel.caller(step->kernel.function, step->arguments);
        if (route->resets_mode)
            gk_enter_default_float_mode();
        return;
    }
    const struct gkp_op *op = &instance->plan->ops.at[route->links[position].op];
    gkrt_status status = gk_host_run_op(instance, op, gk_op_arguments(instance, op));
    if (status != GKRT_OK)
        gk_fail_run(instance, status);
}

/* The microseconds of work from which sharing pays: for a wake-up, for the data of each op, which
 * may be in another core's cache, and for each wait. */
static double break_even(const struct gk_route *route)
{
    return 5 + 0.25 * route->length + 0.5 * route->condition_count;
}

static void run_alone(gkrt_instance *instance, const struct gk_route *route, uint32_t from,
                      uint32_t to)
{
    if (gk_needs_care(instance, route))
        for (uint32_t i = from; i < to; i++)
            gk_take_step(instance, route, i, true);
    else
        for (uint32_t i = from; i < to; i++)
            gk_take_step(instance, route, i, false);
}

/* Returns how long the ops took together. A run that was expected to be short and is not gets help
 * from there on. */
static double run_timed(gkrt_instance *instance, struct gk_crew *crew, const struct gk_route *route)
{
    double limit = break_even(route), start = gk_now(), work = 0;
    uint32_t done = 0, batch = 1;
    while (route->recent_work < limit && work < limit && done < route->length) {
        uint32_t end = batch < route->length - done ? done + batch : route->length;
        run_alone(instance, route, done, end);
        done = end;
        batch *= batch < MOST_OPS_BETWEEN_CLOCKS ? 2 : 1;
        work = gk_now() - start;
    }
    return done < route->length ? work + gk_share_route(crew, route, done) : work;
}

gkrt_status gk_host_run(const struct gk_run *run, const struct gk_piece *piece)
{
    gkrt_instance *instance = run->instance;
    struct gk_host_player *player = instance->host;
    struct gk_route *route = &player->routes[piece - instance->pieces];
    if (!player->crew || route->used_chains < 2) {
        run_alone(instance, route, 0, route->length);
    } else {
        /* A long run is forgotten by halves, so where long and short ones mix, all are shared. */
        double work = run_timed(instance, player->crew, route), remembered = route->recent_work / 2;
        route->recent_work = work > remembered ? work : remembered;
    }
    return route->may_fail ? gk_take_run_failure(instance) : GKRT_OK;
}

/* The callers are a shared object too. */
static bool has_several_libraries(const gkrt_plan *plan)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->images.count && count <= 2; i++)
        count += plan->images.at[i].kind == GKP_SHARED_OBJECT;
    return count > 2;
}

gkrt_status gk_host_start(gkrt_instance *instance)
{
    GK_TRY(gk_cut_pieces(instance));
    struct gk_host_player *player = instance->host =
        calloc(1, sizeof *player + instance->piece_count * sizeof *player->routes);
    if (!player)
        return GK_OUT_OF_MEMORY();
    bool resets_mode = has_several_libraries(instance->plan);
    for (uint32_t i = 0; i < instance->piece_count; i++) {
        player->routes[i].resets_mode = resets_mode;
        if (!instance->pieces[i].is_cut)
            GK_TRY(gk_build_route(instance, &instance->pieces[i], &player->routes[i]));
        player->routes[i].recent_work = break_even(&player->routes[i]); /* the first is shared */
    }
    size_t most = instance->options.threads;
    uint32_t streams = instance->target->streams.count;
    uint32_t threads = most < streams ? (uint32_t)most : streams;
    return threads > 1 ? gk_start_crew(instance, threads, &player->crew) : GKRT_OK;
}

void gk_host_stop(gkrt_instance *instance)
{
    struct gk_host_player *player = instance->host;
    if (!player)
        return;
    gk_stop_crew(player->crew);
    for (uint32_t i = 0; i < instance->piece_count; i++)
        gk_free_route(&player->routes[i]);
    free(player);
}
