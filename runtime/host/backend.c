/* The host's memory, and its table of functions. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/host/host.h"

static gkrt_status enter(const struct gk_residence *residence)
{
    (void)residence;
    return GKRT_OK;
}

static void leave(void)
{
}

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t mapped_size(size_t bytes)
{
    return gk_align_up(bytes, page_size()) + 2 * page_size();
}

/* A closed page on each side stops a kernel that runs off the end before it reaches the heap. */
static gkrt_status allocate(size_t bytes, void **allocation)
{
    char *mapped = mmap(NULL, mapped_size(bytes), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped != MAP_FAILED) {
        *allocation = mapped + page_size();
        if (mprotect(*allocation, bytes, PROT_READ | PROT_WRITE) == 0)
            return GKRT_OK;
        munmap(mapped, mapped_size(bytes));
    }
    return GK_FAIL(GKRT_NO_MEMORY, "cannot allocate %zu bytes of host memory", bytes);
}

static void release(void *allocation, size_t bytes)
{
    munmap((char *)allocation - page_size(), mapped_size(bytes));
}

/* Fresh pages are zero already. */
static gkrt_status clear(gkrt_instance *instance, void *to, size_t bytes)
{
    (void)instance;
    (void)to;
    (void)bytes;
    return GKRT_OK;
}

static gkrt_status copy(gkrt_instance *instance, void *to, const void *from, size_t bytes)
{
    (void)instance;
    memcpy(to, from, bytes);
    return GKRT_OK;
}

const struct gk_backend gk_host_backend = {
    .identity = GKRT_BACKEND_HOST,
    .alignment = 4096,
    .attach = gk_host_load,
    .detach = gk_host_unload,
    .enter = enter,
    .leave = leave,
    .allocate = allocate,
    .release = release,
    .start = gk_host_start,
    .stop = gk_host_stop,
    .clear = clear,
    .upload = copy,
    .download = copy,
    .run = gk_host_run,
    .run_op = gk_host_run_op,
};
