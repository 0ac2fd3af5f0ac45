/* A pool of threads that run a task list's chains together with the caller. */
#ifndef GK_WORKERS_H
#define GK_WORKERS_H

#include "runtime/host/task_list.h"

struct gk_thread_pool;

/* `threads` includes the caller's. A pool that has failed to start must still be stopped. */
gkrt_status gk_start_threads(gkrt_instance *instance, uint32_t threads,
                             struct gk_thread_pool **made);
void gk_stop_threads(struct gk_thread_pool *pool);
/* Runs a divisible op with whichever threads are free. Any thread may call it. */
void gk_share_step(struct gk_thread_pool *pool, const struct gkp_op *op,
                   const struct gk_step *step);
/* Runs the task list from a position to its end. Returns the microseconds that all threads together
 * spent in its ops. */
double gk_run_in_parallel(struct gk_thread_pool *pool, const struct gk_task_list *list,
                          uint32_t from);

#endif
