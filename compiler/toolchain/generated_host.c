/* Builds generated C. Each batch becomes an object, with its kernels' callers, and those are linked
 * into one shared object with vector_math.c. */
#include "compiler/base/embedded.h"
#include "compiler/base/memory_file.h"
#include "compiler/toolchain/generated.h"

static const struct function unseen;

static struct job *object_job(struct builder *b, const char *source, enum tracking tracking)
{
    struct job *job = own_c_job(b, source, new_file_name(&b->workspace, "batch", ".o"));
    job->tracking = tracking;
    add_arguments(job, "-O3", "-g0", "-pipe", "-c", "-DGK_GENERATED", "-I" CALL_HEADER_FOLDER,
                  NULL);
    keep_arithmetic_strict(b, job);
    add_argument_list(job, &b->library->flags[HOST_CODE]);
    return job;
}

static const char *caller_of(struct builder *b, const struct kernel *kernel)
{
    return pool_format(b->pool, "gk_call_%s", kernel->name);
}

static const char *source_of(struct builder *b, const struct batch *batch)
{
    struct string_set names = {0};
    struct memory_file file;
    FILE *out = open_memory_file(&file);
    fprintf(out, "#include <gkc_math.h>\n%s", batch->text);
    EACH(kernel, batch->kernels)
        if (add_if_new(b->pool, &names, (*kernel)->name))
            write_caller(out, *kernel, &unseen, caller_of(b, *kernel));
    char *text = close_memory_file(&file), *copy = pool_format(b->pool, "%s", text);
    free(text);
    return copy;
}

/* The key of the support code covers the compiler and every header, so no batch asks again. */
static bool start_batch(struct builder *b, const struct generated_library *g, struct batch *batch,
                        const char *flag, job_list *jobs)
{
    const char *source = new_file_name(&b->workspace, "batch", ".c"), *text = source_of(b, batch);
    if (!write_in_workspace(&b->workspace, source, text))
        return false;
    struct job *job = batch->job = object_job(b, source, UNTRACKED);
    /* The compiler is then GCC. These three passes tangle a loop's choices into branches that it
     * cannot vectorise, and tracking macros takes a third of its time for the header. */
    if (g->has_vector_math)
        add_arguments(job, "-fno-tree-sink", "-fno-thread-jumps", "-fno-tree-pre",
                      "-ftrack-macro-expansion=0", NULL);
    add_arguments(job, flag, NULL);
    job->is_never_kept = !g->support->key;
    set_key(job, source, (const char *[]){g->support->key, text, NULL});
    POOL_PUSH(b->pool, *jobs, job);
    return true;
}

bool compile_host_batches(struct builder *b, struct generated_library *g)
{
    struct bytes object;
    if (!write_in_workspace(&b->workspace, "vector_math.c", vector_math_text))
        return false;
    g->support = object_job(b, "vector_math.c", BY_COMPILER);
    if (!run_job(g->support) || !report_generated_job(b, g->support) ||
        !read_product(b, g->support, &object))
        return false;
    g->has_vector_math = memmem(object.at, object.size, "_ZGV", 4);
    EACH(batch, g->batches)
        if (!start_batch(b, g, batch, NULL, &g->jobs))
            return false;
    return true;
}

/* gkc_math.h refuses the fused instructions that some versions of GCC emit unasked. */
static bool retry_without_fma(struct builder *b, struct generated_library *g)
{
    job_list jobs = {0};
    EACH(batch, g->batches)
        if (!batch->job->succeeded && strstr(batch->job->output, "GK_WITHOUT_FMA") &&
            !start_batch(b, g, batch, "-DGK_WITHOUT_FMA", &jobs))
            return false;
    return run_jobs(&jobs);
}

bool link_host_batches(struct builder *b, struct generated_library *g)
{
    if (!retry_without_fma(b, g))
        return false;
    g->link = own_c_job(b, g->support->product, "expressions.so");
    g->link->tracking = BY_LINKER;
    EACH(batch, g->batches) {
        if (!report_generated_job(b, batch->job))
            return false;
        add_arguments(g->link, batch->job->product, NULL);
    }
    add_arguments(g->link, "-shared", "-s", "-Wl,-z,defs,-Bsymbolic,--build-id=none,--gc-sections",
                  "-lm", NULL);
    POOL_PUSH(b->pool, g->jobs, g->link);
    return true;
}

bool bind_host_batches(struct builder *b, struct generated_library *g)
{
    struct bytes bytes;
    if (!report_generated_job(b, g->link) || !read_product(b, g->link, &bytes))
        return false;
    uint32_t image = keep_image(
        b, new_artifact(b, b->library->files[HOST_CODE].items, GKP_SHARED_OBJECT, bytes));
    EACH(batch, g->batches)
        EACH(kernel, batch->kernels) {
            struct kernel_code *code = &b->code->kernels.items[(*kernel)->number];
            code->host_kernel = &unseen;
            POOL_PUSH(b->pool, code->bindings,
                      (struct binding){image, image, (*kernel)->name, caller_of(b, *kernel), NULL});
        }
    return true;
}
