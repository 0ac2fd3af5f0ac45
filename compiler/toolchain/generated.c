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
    index_list batch_of = {0}; /* by name */
    bool has_ended = true;
    EACH(kernel, *kernels) {
        const char *name = (*kernel)->name;
        size_t known = add_to_set(pool, &names, name, strlen(name));
        if (known == batch_of.count) {
            if (has_ended)
                POOL_PUSH(pool, g->batches, (struct batch){0});
            POOL_PUSH(pool, batch_of, (uint32_t)g->batches.count - 1);
            has_ended = gk_hash(name, strlen(name)) % mean == 0;
        }
        POOL_PUSH(pool, g->batches.items[batch_of.items[known]].kernels, *kernel);
    }
    EACH(batch, g->batches)
        batch->text = join_texts(pool, batch);
}

static struct generated_library find_generated(struct builder *b, enum code_kind kind)
{
    struct generated_library g = {0};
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

static bool turn_to(struct builder *b, const struct generated_library *all, enum code_kind kind)
{
    b->kind = kind;
    return (b->library = all[kind].library);
}

bool build_generated(struct builder *b)
{
    struct generated_library all[CODE_KINDS] = {find_generated(b, HOST_CODE),
                                                find_generated(b, CUDA_CODE)},
                             *host = &all[HOST_CODE], *cuda = &all[CUDA_CODE];
    job_list first = {0}, second = {0};
    if (!host->library && !cuda->library)
        return true;
    bool ok = open_workspace(&b->workspace) && supply_headers(b) &&
              (!turn_to(b, all, HOST_CODE) || compile_host_batches(b, host, &first)) &&
              (!turn_to(b, all, CUDA_CODE) || compile_cuda_batches(b, cuda, &first)) &&
              run_jobs(&first) &&
              (!turn_to(b, all, HOST_CODE) || link_host_batches(b, host, &second)) &&
              (!turn_to(b, all, CUDA_CODE) || assemble_cuda_batches(b, cuda, &second)) &&
              run_jobs(&second) && (!turn_to(b, all, HOST_CODE) || bind_host_batches(b, host)) &&
              (!turn_to(b, all, CUDA_CODE) || bind_cuda_batches(b, cuda));
    drop_artifacts(b);
    close_workspace(&b->workspace);
    return ok;
}
