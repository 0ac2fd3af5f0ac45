/* Replays a partition on the host. It runs on the calling thread alone while its ops take less time
 * than handing them between cores would, and otherwise on the thread pool. The choice uses measured
 * times, since declared costs may be absent or depend on scalars. */

#include "runtime/device/ranges.h"
#include "runtime/host/workers.h"

enum { MOST_OPS_BETWEEN_CLOCKS = 128 };

struct gk_host_executor {
    struct gk_thread_pool *pool; /* NULL with one thread */
    struct gk_task_list *lists;  /* by partition */
    atomic_bool has_failed;
    struct gk_failure failure; /* the first in the present run */
};

gkrt_status gk_host_run_op(gkrt_instance *instance, const struct gkp_op *op, void **arguments)
{
    if (instance->observer)
        instance->observer(instance->observer_context, op, false);
    GK_RANGE_IF(instance->traced, gk_op_label(instance->plan, op).text);
    gkrt_status status = gk_call_op(instance, op, arguments);
    gk_enter_default_float_mode();
    if (instance->observer)
        instance->observer(instance->observer_context, op, true);
    return status;
}

void gk_take_slow_step(gkrt_instance *instance, const struct gk_task_list *list, uint32_t position)
{
    const struct gk_step *step = &list->steps[position];
    const struct gkp_op *op = &instance->plan->ops.at[list->links[position].op];
    if (instance->host->has_failed)
        return;
    if (step->kernel.caller && !instance->observer && !instance->traced) {
        if ((op->flags & GKP_OP_DIVISIBLE) && op->tag == GKP_KERNEL && instance->host->pool)
            gk_share_step(instance->host->pool, op, step);
        else
            step->kernel.caller(step->kernel.function, step->arguments);
        if (list->resets_mode)
            gk_enter_default_float_mode();
        return;
    }
    gkrt_status status = gk_host_run_op(instance, op, gk_op_arguments(instance, op));
    if (status != GKRT_OK && !atomic_exchange(&instance->host->has_failed, true))
        gk_note_failure(&instance->host->failure, status, gkrt_last_error());
}

/* The microseconds of work from which threads pay. They cost a wake-up, a cache transfer for each
 * op's data, and some time for each wait. */
static double break_even(const struct gk_task_list *list)
{
    return 5 + 0.25 * list->length + 0.5 * list->condition_count;
}

static void run_alone(gkrt_instance *instance, const struct gk_task_list *list, uint32_t from,
                      uint32_t to)
{
    if (gk_needs_slow_path(instance, list))
        for (uint32_t i = from; i < to; i++)
            gk_take_step(instance, list, i, true);
    else
        for (uint32_t i = from; i < to; i++)
            gk_take_step(instance, list, i, false);
}

/* Returns the total time of the ops. A run that was expected to be short moves to the thread pool
 * as soon as it proves long. */
static double run_timed(gkrt_instance *instance, struct gk_thread_pool *pool,
                        const struct gk_task_list *list)
{
    double limit = break_even(list), start = gk_now(), work = 0;
    uint32_t done = 0, batch = 1;
    while (list->recent_work < limit && work < limit && done < list->length) {
        uint32_t end = batch < list->length - done ? done + batch : list->length;
        run_alone(instance, list, done, end);
        done = end;
        batch *= batch < MOST_OPS_BETWEEN_CLOCKS ? 2 : 1;
        work = gk_now() - start;
    }
    return done < list->length ? work + gk_run_in_parallel(pool, list, done) : work;
}

gkrt_status gk_host_run(const struct gk_run *run, const struct gk_partition *partition)
{
    gkrt_instance *instance = run->instance;
    struct gk_host_executor *executor = instance->host;
    struct gk_task_list *list = &executor->lists[partition - instance->partitions];
    if (!executor->pool || list->used_chains < 2) {
        run_alone(instance, list, 0, list->length);
    } else {
        /* The estimate decays by half, so where long and short runs mix, all use the pool. */
        double work = run_timed(instance, executor->pool, list), decayed = list->recent_work / 2;
        list->recent_work = work > decayed ? work : decayed;
    }
    if (!executor->has_failed)
        return GKRT_OK;
    executor->has_failed = false;
    return GK_FAIL(executor->failure.status, "%s", executor->failure.message);
}

/* The generated callers are one shared object, so a single library makes two. */
static bool has_several_libraries(const gkrt_plan *plan)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->images.count && count <= 2; i++)
        count += plan->images.at[i].kind == GKP_SHARED_OBJECT;
    return count > 2;
}

gkrt_status gk_host_start(gkrt_instance *instance)
{
    GK_TRY(gk_partition_blocks(instance));
    GK_TRY_NEW(&instance->heap, instance->host, 1);
    struct gk_host_executor *executor = instance->host;
    GK_TRY_NEW(&instance->heap, executor->lists, instance->partition_count);
    bool resets_mode = has_several_libraries(instance->plan);
    for (uint32_t i = 0; i < instance->partition_count; i++) {
        executor->lists[i].resets_mode = resets_mode;
        if (!instance->partitions[i].is_host_driven)
            GK_TRY(gk_build_task_list(instance, &instance->partitions[i], &executor->lists[i]));
        executor->lists[i].recent_work =
            break_even(&executor->lists[i]); /* so the first run uses the pool */
    }
    size_t most = instance->options.threads;
    uint32_t streams =
        instance->has_divisible_ops ? GKP_MAX_STREAMS : instance->target->streams.count;
    uint32_t threads = most < streams ? (uint32_t)most : streams;
    return threads > 1 ? gk_start_threads(instance, threads, &executor->pool) : GKRT_OK;
}

void gk_host_stop(gkrt_instance *instance)
{
    if (instance->host && instance->host->pool)
        gk_stop_threads(instance->host->pool);
}
