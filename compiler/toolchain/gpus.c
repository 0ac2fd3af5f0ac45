#include "compiler/toolchain/gpus.h"

#include "runtime/plan/format.h"

/* The limits of a multiprocessor and a block agree with libcu++'s cuda::arch_traits. */
const struct gpu known_gpus[] = {
    {60, 60, 2048, 32, 64, 48, 0, false},
    {61, 30, 2048, 32, 96, 48, 0, false},
    {70, 84, 2048, 32, 96, 96, 0, false},
    {75, 72, 1024, 16, 64, 64, 0, true},
    {80, 128, 2048, 32, 164, 163, 0, true},
    {86, 84, 1536, 16, 100, 99, 0, true},
    {87, 16, 1536, 16, 164, 163, 0, false},
    {89, 144, 1536, 24, 100, 99, 0, true},
    {90, 144, 2048, 32, 228, 227, GKP_MAX_CLUSTER, true},
    {100, 160, 2048, 32, 228, 227, GKP_MAX_CLUSTER, true},
    {103, 160, 2048, 32, 228, 227, GKP_MAX_CLUSTER, false},
    {110, 24, 1536, 24, 228, 227, GKP_PORTABLE_CLUSTER, false},
    {120, 192, 1536, 24, 100, 99, GKP_PORTABLE_CLUSTER, true},
    {121, 48, 1536, 24, 100, 99, GKP_PORTABLE_CLUSTER, false},
    {0},
};

struct gpu find_gpu(uint32_t architecture)
{
    for (const struct gpu *gpu = known_gpus; gpu->architecture; gpu++)
        if (gpu->architecture == architecture)
            return *gpu;
    return (struct gpu){architecture,
                        .cluster = architecture >= FIRST_WITH_CLUSTERS ? GKP_MAX_CLUSTER : 0};
}

/* A multiprocessor's registers are in four parts, and a warp takes its own from one in steps. */
int64_t most_threads_with(uint32_t registers)
{
    enum { WARP = 32, PARTS = 4, REGISTERS_OF_A_PART = 16384, STEP = 8 };
    uint32_t taken = (MAX(registers, 1) + STEP - 1) / STEP * STEP * WARP;
    return (int64_t)(REGISTERS_OF_A_PART / taken) * PARTS * WARP;
}

int64_t resident_blocks(const struct gpu *gpu, int64_t threads, int64_t shared_bytes)
{
    enum { WARP = 32, FIRST_TO_RESERVE = 80, RESERVED_BYTES = 1024 };
    int64_t warps = (threads + WARP - 1) / WARP;
    int64_t shared = shared_bytes + (gpu->architecture >= FIRST_TO_RESERVE ? RESERVED_BYTES : 0);
    int64_t by_threads = gpu->threads_per_processor / WARP / warps;
    int64_t by_shared = (int64_t)gpu->shared_kib_per_processor * 1024 / MAX(shared, 1);
    return gpu->processors * MIN(MIN(by_threads, by_shared), gpu->blocks_per_processor);
}

bool parse_architecture(const char *text, struct architecture *architecture)
{
    *architecture = (struct architecture){.ptx_only = strncmp(text, "compute_", 8) == 0};
    text += architecture->ptx_only ? 8 : strncmp(text, "sm_", 3) == 0 ? 3 : 0;
    size_t digits = strspn(text, "0123456789");
    architecture->number = (uint32_t)strtoul(text, NULL, 10);
    text += digits;
    if (*text == 'a' || *text == 'f')
        architecture->suffix = *text++;
    return (digits == 2 || digits == 3) && *text == '\0';
}
