/* The host as a device: its description and memory, and its tables of functions. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "runtime/host/host.h"

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static void read_processor(gkrt_device_info *info)
{
    char line[256];
    FILE *facts = fopen("/proc/cpuinfo", "re");
    snprintf(info->name, sizeof info->name, "host");
    while (facts && fgets(line, sizeof line, facts) &&
           sscanf(line, "model name : %127[^\n]", info->name) != 1)
        continue;
    if (facts)
        fclose(facts);
}

static gkrt_status describe(int device, gkrt_device_info *info)
{
    (void)device;
    read_processor(info);
    info->processors = gk_count_cores();
    info->threads_per_processor = info->threads_per_block = 1;
    info->memory_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * page_size();
#ifdef _SC_LEVEL3_CACHE_SIZE
    long cache = sysconf(_SC_LEVEL3_CACHE_SIZE);
    info->cache_bytes = cache > 0 ? (size_t)cache : 0;
#endif
    return GKRT_OK;
}

static gkrt_status enter(const struct gk_device_context *context)
{
    (void)context;
    return GKRT_OK;
}

static void leave(void)
{
}

static size_t mapped_size(size_t bytes)
{
    return gk_align_up(bytes, page_size()) + 2 * page_size();
}

/* A guard page on each side stops a kernel that runs off the end before it reaches the heap. */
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

/* The operating system reads both ends for us, so a GPU's address is an error and not a crash.
 * Where that system call is forbidden, the caller is trusted. */
static gkrt_status reach(const struct gk_device_context *context, void **memory, size_t bytes)
{
    (void)context;
    char probed[2];
    uintptr_t last = (uintptr_t)*memory + bytes - 1;
    struct iovec to = {probed, 2}, ends[] = {{*memory, 1}, {(void *)last, 1}};
    ssize_t got = process_vm_readv(getpid(), &to, 1, ends, 2, 0);
    if (last < (uintptr_t)*memory || got == 1 || (got < 0 && errno == EFAULT))
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the host cannot read all of that memory");
    return GKRT_OK;
}

static gkrt_memory_kind kind_of(const void *memory)
{
    (void)memory;
    return GKRT_MEMORY_PAGEABLE;
}

/* Nothing moves the host's memory from under its own kernels, so pinning does nothing. */
static gkrt_status pin(gkrt_pinned_info *pinned)
{
    GK_TRY(pinned->memory ? reach(NULL, &pinned->memory, pinned->bytes)
                          : allocate(pinned->bytes, &pinned->memory));
    pinned->mapped = pinned->flags & GKRT_PINNED_MAPPED ? pinned->memory : NULL;
    return GKRT_OK;
}

static void unpin(const gkrt_pinned_info *pinned, bool allocated)
{
    if (allocated)
        release(pinned->memory, pinned->bytes);
}

static gkrt_status copy(void *to, const void *from, size_t bytes, void *stream)
{
    (void)stream;
    memmove(to, from, bytes);
    return GKRT_OK;
}

static gkrt_status clear(void *to, size_t bytes, void *stream)
{
    (void)stream;
    memset(to, 0, bytes);
    return GKRT_OK;
}

static gkrt_status time_ops(gkrt_instance *instance, const struct gkp_op *ops,
                            struct gk_stopwatch *watch)
{
    for (size_t lap = 0; lap < watch->laps; lap++) {
        GK_TRY(watch->rewind(watch->context));
        for (size_t i = 0; i < watch->items; i++) {
            double start = gk_now();
            GK_TRY(gk_has_bodies(&ops[i])
                       ? watch->run_by_host(watch->context, i)
                       : gk_host_run_op(instance, &ops[i], gk_op_arguments(instance, &ops[i])));
            gk_note_time(watch, i, lap, gk_now() - start);
        }
    }
    return GKRT_OK;
}

static const struct gk_replayer replayer = {
    .attach = gk_host_load,
    .find_variable = gk_host_find_variable,
    .start = gk_host_start,
    .stop = gk_host_stop,
    .run = gk_host_run,
    .run_op = gk_host_run_op,
    .time_ops = time_ops,
};

const struct gk_backend gk_host_backend = {
    .describe = describe,
    .enter = enter,
    .leave = leave,
    .allocate = allocate,
    .release = release,
    .reach = reach,
    .kind_of = kind_of,
    .pin = pin,
    .unpin = unpin,
    .copy = copy,
    .clear = clear,
    .identity = GKRT_BACKEND_HOST,
    .alignment = 4096,
    .allocates_zeros = true,
    .replayer = &replayer,
    .loader = &gk_host_loader,
};
