/* The graphs that are timed to measure a device. They go through the compiler and the runtime as a
 * user's would, and need neither nvcc nor a C compiler. Their entries are:
 *
 *   single      one op that does next to nothing
 *   chain       PROBE_OPS of them, each waiting for the one before
 *   copies      two copies of `probe_bytes`, one after the other
 *
 * and on a GPU:
 *
 *   spread      PROBE_OPS such ops that are independent
 *   cached      CACHED_COPIES copies of `cached_probe_bytes`, to and fro
 *   blocks      a launch of PROBE_BLOCKS blocks that return at once
 *   crowded     `crowded_threads` on each processor, each doing PROBE_STEPS multiply-adds in turn
 *   sparse      the same with SPARSE_THREADS */
#include <inttypes.h>

#include "compiler/commands/measure.h"
#include "compiler/driver/compile.h"
#include "compiler/toolchain/workspace.h"

#define STEP "  fma.rn.f32 %x, %x, %x, 0f3E000000;\n"
#define FOUR(text) text text text text

/* `compute` starts from the thread's number, so that no GPU can do it once for a whole warp, and
 * its store never happens but keeps the work alive. It takes its steps 64 at a time. */
/* clang-format off */
static const char kernels[] =
    ".address_size 64\n"
    ".visible .entry gkc_probe_touch(.param .u64 cell)\n"
    "{\n"
    "  .reg .u64 %cell;\n"
    "  .reg .f32 %x;\n"
    "  ld.param.u64 %cell, [cell];\n"
    "  cvta.to.global.u64 %cell, %cell;\n"
    "  ld.global.f32 %x, [%cell];\n"
    "  add.f32 %x, %x, 0f3F800000;\n"
    "  st.global.f32 [%cell], %x;\n"
    "  ret;\n"
    "}\n"
    ".visible .entry gkc_probe_compute(.param .u64 cell, .param .u32 steps)\n"
    "{\n"
    "  .reg .pred %p;\n"
    "  .reg .u32 %left, %thread;\n"
    "  .reg .u64 %cell;\n"
    "  .reg .f32 %x;\n"
    "  ld.param.u32 %left, [steps];\n"
    "  setp.eq.u32 %p, %left, 0;\n"
    "  @%p bra DONE;\n"
    "  mov.u32 %thread, %tid.x;\n"
    "  cvt.rn.f32.u32 %x, %thread;\n"
    "  mul.f32 %x, %x, 0f3A000000;\n"
    "STEPS:\n"
    FOUR(FOUR(FOUR(STEP)))
    "  sub.u32 %left, %left, 64;\n"
    "  setp.ne.u32 %p, %left, 0;\n"
    "  @%p bra STEPS;\n"
    "  setp.neu.f32 %p, %x, 0f40000000;\n"
    "  @%p bra DONE;\n"
    "  ld.param.u64 %cell, [cell];\n"
    "  st.f32 [%cell], %x;\n"
    "DONE:\n"
    "  ret;\n"
    "}\n"
    ".visible .entry gkc_probe_copy(.param .u64 to, .param .u64 from)\n"
    "{\n"
    "  .reg .u32 %i, %block, %threads;\n"
    "  .reg .u64 %to, %from, %lo, %hi;\n"
    "  ld.param.u64 %to, [to];\n"
    "  ld.param.u64 %from, [from];\n"
    "  cvta.to.global.u64 %to, %to;\n"
    "  cvta.to.global.u64 %from, %from;\n"
    "  mov.u32 %i, %tid.x;\n"
    "  mov.u32 %block, %ctaid.x;\n"
    "  mov.u32 %threads, %ntid.x;\n"
    "  mad.lo.u32 %i, %block, %threads, %i;\n"
    "  mad.wide.u32 %to, %i, 16, %to;\n"
    "  mad.wide.u32 %from, %i, 16, %from;\n"
    "  ld.global.v2.u64 {%lo, %hi}, [%from];\n"
    "  st.global.v2.u64 [%to], {%lo, %hi};\n"
    "  ret;\n"
    "}\n";
/* clang-format on */

static const char gpu_graph[] =
    "library probes { cuda \"probes.ptx\"; }\n"
    "kernel probes.gkc_probe_touch(inout f32 cell[32]) { grid 1; block 1; cost 1ms; }\n"
    "kernel probes.gkc_probe_compute(inout f32 cell[b], u32 steps) { grid b; block SPARSE; }\n"
    "kernel probes.gkc_probe_copy(out u8 to[n], in u8 from[n]) { grid n / 4096; block 256; }\n"
    "state f32 cells[OPS, 32];\n"
    "state f32 by_block[BLOCKS];\n"
    "entry single { gkc_probe_touch(cells[0]); }\n"
    "entry chain { for i in 0..OPS { gkc_probe_touch(cells[0]); } }\n"
    "entry spread { for i in 0..OPS { gkc_probe_touch(cells[i]); } }\n"
    "entry blocks { gkc_probe_compute(by_block, 0); }\n"
    "entry crowded { gkc_probe_compute(by_block[0 : PROCESSORS * CROWDED / SPARSE], STEPS); }\n"
    "entry sparse { gkc_probe_compute(by_block[0 : PROCESSORS], STEPS); }\n"
    "entry cached { for i in 0..COPIES / 2 {\n"
    "    there[:CACHED] = gkc_probe_copy(here[:CACHED]);\n"
    "    here[:CACHED] = gkc_probe_copy(there[:CACHED]);\n"
    "} }\n"
    "entry copies { there = gkc_probe_copy(here); here = gkc_probe_copy(there); }\n";

static const char host_graph[] = "state f32 a[1];\n"
                                 "state f32 b[1];\n"
                                 "entry single { b = a; }\n"
                                 "entry chain { for i in 0..OPS / 2 { b = a; a = b; } }\n"
                                 "entry copies { there = here; here = there; }\n";

/* With no processors to share, independent ops are spread over all the streams. */
static const char gpu_machine[] = "backend: cuda\nprocessors: 0\n";

/* Well over a cache's size where memory allows, in whole MiB. */
uint64_t probe_bytes(const gkrt_device_info *info)
{
    enum { MIB = 1 << 20, MOST_MIB = 256, SHARE_OF_MEMORY = 16 };
    return MIB * MAX(MIN(info->memory_bytes / SHARE_OF_MEMORY / MIB, (uint64_t)MOST_MIB), 1);
}

/* Source and destination fill half of the cache. */
uint64_t cached_probe_bytes(const gkrt_device_info *info)
{
    enum { FOR_A_BLOCK = 4096 };
    return FOR_A_BLOCK * MAX(MIN(info->cache_bytes / 4, probe_bytes(info)) / FOR_A_BLOCK, 1);
}

uint32_t crowded_threads(const gkrt_device_info *info)
{
    enum { WAVES = 2 };
    return WAVES * (uint32_t)info->threads_per_processor;
}

static const char *graph_text(struct pool *pool, const gkrt_device_info *info)
{
    return pool_format(
        pool,
        "let OPS = %d; let BLOCKS = %d; let STEPS = %d; let SPARSE = %d; let CROWDED = %u;\n"
        "let COPIES = %d; let CACHED = %" PRIu64 ";\n"
        "let PROCESSORS = %d; state u8 here[%" PRIu64 "]; state u8 there[like here];\n%s",
        PROBE_OPS, PROBE_BLOCKS, PROBE_STEPS, SPARSE_THREADS, crowded_threads(info), CACHED_COPIES,
        cached_probe_bytes(info), info->processors, probe_bytes(info),
        info->backend == GKRT_BACKEND_CUDA ? gpu_graph : host_graph);
}

/* Without nvcc, only PTX whose own target has dependent launch is prepared for it. */
static const char *ptx_text(struct pool *pool, const gkrt_device_info *info)
{
    int target =
        info->architecture >= FIRST_WITH_DEPENDENT_LAUNCH ? FIRST_WITH_DEPENDENT_LAUNCH : 50;
    return pool_format(pool, ".version 7.8\n.target sm_%d\n%s", target, kernels);
}

gkrt_plan *compile_probes(const gkrt_device_info *info, enum dependent_policy policy,
                          struct diagnostics *d)
{
    struct pool pool = {0};
    struct workspace w = {&pool, d, .folder = NULL};
    gkrt_plan *plan = NULL;
    if (open_workspace(&w) && write_in_workspace(&w, "probes.gk", graph_text(&pool, info)) &&
        write_in_workspace(&w, "probes.ptx", ptx_text(&pool, info)) &&
        write_in_workspace(&w, "gpu.yaml", gpu_machine)) {
        struct compile_options options = usual_compile_options();
        options.effort = 0;
        options.dependent = policy;
        options.purpose = FOR_RUN;
        bool is_gpu = info->backend == GKRT_BACKEND_CUDA;
        POOL_PUSH(&pool, options.targets, is_gpu ? workspace_path(&w, "gpu.yaml") : "host");
        if (is_gpu)
            POOL_PUSH(&pool, options.architectures,
                      pool_format(&pool, "compute_%d", info->architecture));
        plan = compile_graph(workspace_path(&w, "probes.gk"), &options, d);
    }
    close_workspace(&w);
    pool_free(&pool);
    return plan;
}
