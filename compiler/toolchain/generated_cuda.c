/* Builds generated CUDA. NVRTC compiles each batch to PTX once, for the oldest GPU, and ptxas
 * assembles that for each. nvcc stands in for either if it is missing. With no assembler at all,
 * the plan has only PTX, which the driver assembles. */
#include "compiler/base/embedded.h"
#include "compiler/toolchain/generated.h"
#include "compiler/toolchain/nvrtc.h"

#define THREADS_HEADER "gkc_threads.cuh"

static bool choose_architectures(struct unit *u)
{
    struct builder *b = u->builder;
    const struct nvrtc *nvrtc = find_nvrtc();
    if (!nvrtc && !b->nvcc)
        return FAIL(b->diagnostics, b->library->location,
                    "building expressions for CUDA needs the CUDA toolkit's NVRTC or nvcc, and gkc "
                    "finds neither; NVRTC or NVCC can name one");
    if (nvrtc)
        choose_builds(u, nvrtc->architectures, 0);
    else if (!plan_builds(u, 0))
        return false;
    const char *known = nvrtc ? nvrtc->architectures : b->known_architectures;
    EACH(build, u->builds) {
        if (!strstr(known, pool_format(b->pool, "compute_%u\n", build->architecture.number)))
            return FAIL(b->diagnostics, NULL, "%s cannot build for sm_%s",
                        nvrtc ? nvrtc->path : b->nvcc, build->name);
        build->architecture.ptx_only |= nvrtc && !nvrtc->ptxas && !b->nvcc;
        build->is_named_as_ptx |= build->architecture.ptx_only;
    }
    return u->builds.count > 0 ||
           FAIL(b->diagnostics, NULL,
                "this toolkit builds for no current GPU; name one with --arch");
}

/* NULL after an error. */
static struct job *ptx_job(struct unit *u, const char *text, const char *architecture)
{
    struct builder *b = u->builder;
    struct workspace *w = &b->workspace;
    const struct nvrtc *nvrtc = find_nvrtc();
    const char *source = new_file_name(w, "batch", ".cu");
    if (!write_in_workspace(w, source,
                            pool_format(b->pool, "#include <" THREADS_HEADER ">\n%s", text)))
        return NULL;
    if (!nvrtc)
        return nvcc_job(u, "-ptx", architecture, source, ".ptx");
    struct job *job = nvrtc_job(w, nvrtc, source);
    add_arguments(job, pool_format(b->pool, "-arch=compute_%s", architecture),
                  "-I" CALL_HEADER_FOLDER, NULL);
    add_argument_list(job, &b->library->flags[CUDA_CODE]);
    set_product(b, job, new_file_name(w, "batch", ".ptx"), UNTRACKED);
    set_key(job, source,
            (const char *[]){hash_file(job, nvrtc->path), math_header_text, threads_header_text,
                             text, NULL});
    return job;
}

static bool asks_for_architecture(const char *text)
{
    return strstr(text, "__CUDA_ARCH");
}

bool compile_cuda_batches(struct builder *b, struct generated_library *g)
{
    struct unit model = {b, .file = b->library->files[CUDA_CODE].items};
    if (!take_cuda_flags(b) || !choose_architectures(&model) ||
        !write_in_workspace(&b->workspace, CALL_HEADER_FOLDER "/" THREADS_HEADER,
                            threads_header_text))
        return false;
    bool headers_differ =
        asks_for_architecture(math_header_text) || asks_for_architecture(threads_header_text);
    const char *oldest = pool_format(b->pool, "%u", model.builds.items->architecture.number);
    EACH(batch, g->batches) {
        struct unit *u = &batch->unit;
        bool differs = headers_differ || asks_for_architecture(batch->text);
        *u = (struct unit){b, .file = model.file};
        POOL_APPEND(b->pool, u->builds, model.builds.items, model.builds.count);
        EACH(build, u->builds) {
            if (differs || !batch->job) {
                if (!(batch->job = ptx_job(u, batch->text, differs ? build->name : oldest)))
                    return false;
                POOL_PUSH(b->pool, g->jobs, batch->job);
            }
            build->job = batch->job;
        }
    }
    return true;
}

struct job *ptxas_job(struct builder *b, const char *architecture, const char *ptx)
{
    struct workspace *w = &b->workspace;
    const char *input = new_file_name(w, "cuda", ".ptx"), *ptxas = find_nvrtc()->ptxas;
    if (!write_in_workspace(w, input, ptx))
        return NULL;
    struct job *job = new_job(w, ptxas);
    add_arguments(job, pool_format(b->pool, "-arch=sm_%s", architecture), "-m64", "--fmad=false",
                  input, NULL);
    set_product(b, job, new_file_name(w, "cuda", ".cubin"), UNTRACKED);
    set_key(job, input, (const char *[]){hash_file(job, ptxas), ptx, NULL});
    return job;
}

static const char *retarget(struct pool *pool, const char *ptx, const char *architecture)
{
    static const char directive[] = "\n.target sm_";
    const char *found = strstr(ptx, directive);
    if (!found)
        return ptx;
    const char *name = found + strlen(directive);
    return pool_format(pool, "%.*s%s%s", (int)(name - ptx), ptx, architecture,
                       name + strcspn(name, ",\n"));
}

bool assemble_cuda_batches(struct builder *b, struct generated_library *g)
{
    EACH(batch, g->batches) {
        struct unit *u = &batch->unit;
        b->wanted.count = 0;
        EACH(kernel, batch->kernels)
            want_kernel(b->pool, &b->wanted, wanted_kernel(*kernel));
        EACH(build, u->builds) {
            struct bytes ptx;
            if (!report_generated_job(b, build->job) || !read_product(b, build->job, &ptx) ||
                !(build->ptx = parse_ptx_of(b, u->file,
                                            retarget(b->pool, (const char *)ptx.at, build->name))))
                return false;
            build->prepared = prepare_library(b, build->ptx, build->architecture.number);
            if (build->architecture.ptx_only)
                continue;
            const char *text = build->prepared.text ? build->prepared.text : build->ptx->text;
            if (!(build->job =
                      assembly_job(b, &(struct image_source){b->library, text, build->architecture,
                                                             .is_generated = true})))
                return false;
            POOL_PUSH(b->pool, g->jobs, build->job);
        }
    }
    return true;
}

bool bind_cuda_batches(struct builder *b, struct generated_library *g)
{
    EACH(batch, g->batches) {
        struct unit *u = &batch->unit;
        b->artifacts.count = 0;
        EACH(build, u->builds)
            if (!build->architecture.ptx_only &&
                !(report_generated_job(b, build->job) && add_cubin(u, build)))
                return false;
        EACH(build, u->builds)
            if (keeps_ptx(u, build))
                add_ptx(b, u->file, build->ptx, build->prepared);
        EACH(artifact, b->artifacts)
            artifact->image.source.is_generated = true;
        EACH(kernel, batch->kernels)
            if (!bind_generated_kernel(b, *kernel))
                return false;
    }
    return true;
}
