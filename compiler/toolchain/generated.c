/* Builds the generated kernels of all targets at once, in batches that are cached one by one. */
#include "compiler/toolchain/generated.h"

#include "runtime/plan/plan.h"

/* Starting a compiler costs as much as a kernel does, so many kernels must share that cost. */
enum { MOST_BATCHES = 32, LARGEST_MEAN_BATCH = 32 };

typedef VECTOR(const struct kernel *) kernel_list;

/* Declarations with one name are of one kernel, so a batch has its text once. */
static const char *join_texts(struct pool *pool, const struct batch *batch)
{
    struct string_set names = {0};
    VECTOR(char) text = {0};
    EACH(kernel, batch->kernels)
        if (add_if_new(pool, &names, (*kernel)->name))
            POOL_APPEND(pool, text, (*kernel)->text, strlen((*kernel)->text));
    POOL_PUSH(pool, text, '\0');
    return text.items;
}

/* This is content-defined chunking: a kernel's own hash says whether it ends a batch. So changing,
 * adding or removing one leaves the batches around it as they were. */
static void make_batches(struct pool *pool, const kernel_list *kernels, struct generated_library *g)
{
    size_t mean = 1;
    while (kernels->count > MOST_BATCHES * mean && mean < LARGEST_MEAN_BATCH)
        mean *= 2;
    struct string_set names = {0};
    size_t *batch_of = POOL_ARRAY(pool, size_t, kernels->count); /* by name */
    g->batches.items = POOL_ARRAY(pool, struct batch, kernels->count);
    bool has_ended = true;
    EACH(kernel, *kernels) {
        const char *name = (*kernel)->name;
        size_t seen = names.texts.count, known = add_to_set(pool, &names, name, strlen(name));
        if (known == seen) {
            g->batches.count += has_ended;
            batch_of[known] = g->batches.count - 1;
            has_ended = gk_hash(name, strlen(name)) % mean == 0;
        }
        POOL_PUSH(pool, g->batches.items[batch_of[known]].kernels, *kernel);
    }
    EACH(batch, g->batches)
        batch->text = join_texts(pool, batch);
}

static struct generated_library find_generated(struct builder *b, enum code_kind kind)
{
    struct generated_library g = {.kind = kind};
    kernel_list kernels = {0};
    b->kind = kind;
    EACH(kernel, b->context->used_kernels) {
        b->library = (*kernel)->library;
        if ((*kernel)->text && is_being_built(b, *kernel)) {
            g.library = b->library;
            POOL_PUSH(b->pool, kernels, *kernel);
        }
    }
    make_batches(b->pool, &kernels, &g);
    return g;
}

bool report_generated_job(struct builder *b, const struct job *job)
{
    return job->succeeded ||
           report_job(b, job, b->library->location,
                      b->kind == HOST_CODE ? "the generated C" : "the generated CUDA");
}

/* Starts the jobs of a step, once those of the last have ended. */
static bool take_step(struct builder *b, struct generated_library *g, generated_step *step)
{
    finish_jobs(&g->jobs);
    g->jobs.count = 0;
    b->kind = g->kind;
    b->library = g->library;
    return !g->library || (step(b, g) && start_jobs(&g->jobs));
}

bool build_generated(struct builder *b)
{
    struct generated_library host = find_generated(b, HOST_CODE),
                             cuda = find_generated(b, CUDA_CODE);
    if (!host.library && !cuda.library)
        return true;
    /* NVRTC is the quickest, so its PTX is assembled while the C is still being compiled. */
    bool ok =
        open_workspace(&b->workspace) && supply_headers(b) &&
        take_step(b, &cuda, compile_cuda_batches) && take_step(b, &host, compile_host_batches) &&
        take_step(b, &cuda, assemble_cuda_batches) && take_step(b, &host, link_host_batches) &&
        take_step(b, &host, bind_host_batches) && take_step(b, &cuda, bind_cuda_batches);
    finish_jobs(&host.jobs);
    finish_jobs(&cuda.jobs);
    drop_artifacts(b);
    close_workspace(&b->workspace);
    return ok;
}
