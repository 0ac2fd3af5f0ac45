/* All plans in a process that use std/comm.gk share one communicator, whose messages are matched in
 * order. So their instances run one at a time, in the order in which the runs were requested. */
#include "runtime/instance/instance.h"

static pthread_cond_t released = PTHREAD_COND_INITIALIZER;
static struct {
    const gkrt_instance *instance;
    pthread_t thread;
    unsigned claims;
    bool is_queued; /* other threads do the work, so `thread` can wait for it */
} holder;           /* under gk_queue_lock */

gkrt_status gk_claim_mpi(const gkrt_instance *instance, bool is_queued)
{
    if (!instance->uses_mpi)
        return GKRT_OK;
    GK_LOCK(&gk_queue_lock);
    while (holder.claims > 0 && holder.instance != instance) {
        /* Waiting for another thread would not help: on another rank, it could go second. */
        if (!holder.is_queued || !pthread_equal(holder.thread, pthread_self()) || gk_in_callback())
            return GK_FAIL(GKRT_BUSY,
                           "another instance that uses MPI is running, and their messages could "
                           "cross; run them from one thread, in the same order on every rank");
        pthread_cond_wait(&released, &gk_queue_lock);
    }
    holder.instance = instance;
    holder.thread = pthread_self();
    holder.claims++;
    holder.is_queued = is_queued;
    return GKRT_OK;
}

void gk_release_mpi(const gkrt_instance *instance)
{
    if (!instance->uses_mpi)
        return;
    GK_LOCK(&gk_queue_lock);
    if (--holder.claims == 0)
        pthread_cond_broadcast(&released);
}
