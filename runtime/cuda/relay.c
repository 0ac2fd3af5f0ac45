/* Host ops that are nodes of a run on a GPU. The driver's callback hands each to a thread of the
 * instance's, which has a full stack and none of a callback's restrictions, and waits for it.
 *
 * By then the instance's own arguments may be those of another run, so each call has a copy that
 * stays as it is until it has been made. */
#include <semaphore.h>
#include <string.h>

#include "runtime/cuda/backend.h"
#include "runtime/host/host.h"

struct gk_host_call {
    struct gk_host_call *older;
    gkrt_instance *instance;
    const struct gkp_op *op;
    atomic_uint pending;
    bool is_captured; /* the caller's graph may launch it at any time */
    void **arguments;
    union gk_slot slots[];
};

struct gk_host_relay {
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock;
    sem_t asked, answered;
    struct gk_host_call *current; /* NULL ends the thread */
    struct gk_host_call **calls;  /* by op; the newest first */
};

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

/* Only functions can fail, and those are never relayed. */
static void *serve(void *argument)
{
    struct gk_host_relay *relay = argument;
    for (await(&relay->asked); relay->current; await(&relay->asked)) {
        GK_USE_DEFAULT_FLOAT_MODE();
        gk_host_run_op(relay->current->instance, relay->current->op, relay->current->arguments);
        sem_post(&relay->answered);
    }
    return NULL;
}

static void make_call(void *data)
{
    struct gk_host_call *call = data;
    struct gk_host_relay *relay = call->instance->cuda->relay;
    pthread_mutex_lock(&relay->lock);
    relay->current = call;
    sem_post(&relay->asked);
    await(&relay->answered);
    pthread_mutex_unlock(&relay->lock);
    if (!call->is_captured)
        call->pending--;
}

gkrt_status gk_cuda_start_relay(gkrt_instance *instance)
{
    struct gk_host_relay *relay;
    GK_TRY_NEW(&instance->heap, relay, 1);
    GK_TRY_NEW(&instance->heap, relay->calls, instance->plan->ops.count);
    instance->cuda->relay = relay;
    pthread_mutex_init(&relay->lock, NULL);
    sem_init(&relay->asked, 0, 0);
    sem_init(&relay->answered, 0, 0);
    GK_TRY(gk_start_thread(&relay->thread, serve, relay));
    relay->has_thread = true;
    return GKRT_OK;
}

gkrt_status gk_cuda_host_call(const struct gk_cuda_work *work, unsigned launches,
                              CUDA_HOST_NODE_PARAMS *made)
{
    struct gk_host_relay *relay = work->instance->cuda->relay;
    struct gk_host_call **newest = &relay->calls[work->op - work->instance->plan->ops.at],
                        **link = newest;
    size_t count = work->op->arguments.count;
    /* The instance's own graph uses the first in the list, so a captured call goes last. */
    while (*link && ((*link)->pending > 0 || (*link)->is_captured || work->is_captured))
        link = &(*link)->older;
    struct gk_host_call *call = *link;
    if (call)
        *link = call->older;
    else if (!(call = gk_heap_allocate(&work->instance->heap, 1,
                                       sizeof *call +
                                           count * (sizeof(union gk_slot) + sizeof(void *)))))
        return GK_OUT_OF_MEMORY();
    link = work->is_captured ? link : newest;
    call->older = *link;
    *link = call;
    call->instance = work->instance;
    call->op = work->op;
    call->is_captured = work->is_captured;
    call->arguments = (void *)(call->slots + count);
    for (size_t i = 0; i < count; i++)
        call->arguments[i] = memcpy(&call->slots[i], work->arguments[i], sizeof(union gk_slot));
    call->pending = launches;
    *made = (CUDA_HOST_NODE_PARAMS){make_call, call};
    return GKRT_OK;
}

void gk_cuda_count_host_calls(const gkrt_instance *instance, struct gkp_range ops)
{
    const struct gk_host_relay *relay = instance->cuda->relay;
    for (uint32_t i = ops.first; relay && i < gk_end(ops); i++)
        if (relay->calls[i])
            relay->calls[i]->pending++;
}

void gk_cuda_stop_relay(gkrt_instance *instance)
{
    struct gk_host_relay *relay = instance->cuda->relay;
    if (!relay)
        return;
    if (relay->has_thread) {
        relay->current = NULL;
        sem_post(&relay->asked);
        pthread_join(relay->thread, NULL);
    }
    sem_destroy(&relay->asked);
    sem_destroy(&relay->answered);
    pthread_mutex_destroy(&relay->lock);
}
