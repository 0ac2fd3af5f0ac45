/* The two steps of code.h. The first builds each library in use and binds its kernels; the second
 * runs the jobs that remain, all at once. */
#include "compiler/toolchain/builder.h"

/* A .cu file is built once for its kernels, and once more for its functions. */
static bool read_cuda_library(struct builder *b)
{
    if (!check_cuda_library(b) || ((b->wanted.count > 0 || has_globals(b)) &&
                                   !(build_cuda_library(b) && bind_library(b, false))))
        return false;
    bind_globals(b);
    drop_artifacts(b);
    if (b->has_functions && !(build_host_library(b) && bind_library(b, true)))
        return false;
    bind_globals(b);
    bind_kernels_with_functions(b);
    return true;
}

static bool read_host_library(struct builder *b)
{
    if (!build_host_library(b) || !bind_library(b, false) || !bind_library(b, true))
        return false;
    bind_globals(b);
    return true;
}

static bool read_library(struct builder *b, const struct library *library, enum code_kind kind)
{
    b->library = library;
    b->kind = kind;
    b->wanted.count = 0;
    b->has_functions = false;
    EACH(kernel, b->context->used_kernels)
        if (is_being_built(b, *kernel) && (*kernel)->is_function)
            b->has_functions = !b->options->cuda_facts_only;
        else if (is_being_built(b, *kernel))
            want_kernel(b->pool, &b->wanted, wanted_kernel(*kernel));
    if (b->wanted.count == 0 && !b->has_functions && !has_globals(b))
        return true;
    b->code->lacks_callers |= b->has_functions || kind == HOST_CODE;
    bool ok = open_workspace(&b->workspace) && supply_headers(b) &&
              (kind == CUDA_CODE ? read_cuda_library(b) : read_host_library(b));
    drop_artifacts(b);
    close_workspace(&b->workspace);
    return ok;
}

static void tell_files_read(const struct code *code, struct ir_context *context)
{
    EACH(path, code->cache->files_read.texts)
        PUSH(context->files_read, pool_format(&context->pool, "%s", *path));
}

bool read_kernels(struct ir_context *context, const struct code_options *options,
                  struct diagnostics *d, struct code *code)
{
    struct builder b = new_builder(context, options, d, code);
    while (code->kernels.count < context->used_kernels.count)
        POOL_PUSH(&code->pool, code->kernels, (struct kernel_code){0});
    while (code->globals.count < context->globals.count)
        POOL_PUSH(&code->pool, code->globals, (struct global_code){0});
    bool ok = true;
    for (enum code_kind kind = options->cuda_facts_only ? CUDA_CODE : HOST_CODE; kind < CODE_KINDS;
         kind++)
        EACH(library, context->libraries)
            ok &= (*library)->is_generated || read_library(&b, *library, kind);
    ok = ok && build_generated(&b);
    if (ok)
        add_loading_copies(context, code);
    bind_supplied_functions(context, options, code);
    tell_files_read(code, context);
    return ok;
}

/* Of the images with no library, a cubin is a dispatcher and a shared object has the callers. */
static struct job *image_job(struct builder *b, const struct image *image)
{
    static const struct library no_library = {.is_generated = true};
    b->library = image->source.library;
    if (!open_workspace(&b->workspace))
        return NULL;
    if (image->kind == GKP_CUBIN) {
        b->library = b->library ? b->library : &no_library;
        return assembly_job(b, &image->source);
    }
    return b->library ? final_link_job(b, image->source.link)
                      : callers_job(b, (uint32_t)(image - b->code->images.items));
}

/* Any warnings were shown when the kernels were read. */
static bool finish_image(struct builder *b, struct image *image, const struct job *job)
{
    const struct library *library = image->source.library;
    if (!job->succeeded && !library && image->kind == GKP_CUBIN) {
        report_warning(b->diagnostics, NULL,
                       "the kernel of merged launches does not build, so their ops will run one at "
                       "a time; --no-merge may be faster\n%.300s",
                       job->output);
        b->code->dispatchers.count = b->code->merged_images.count = 0;
        return true;
    }
    if (!job->succeeded)
        return report_job(b, job, library ? library->location : NULL,
                          library ? pool_format(b->pool, "library '%s'", library->name)
                                  : "the code that calls host kernels");
    return read_product(b, job, &image->bytes);
}

bool build_images(struct ir_context *context, struct diagnostics *d, struct code *code)
{
    if (code->lacks_callers)
        POOL_PUSH(&code->pool, code->images,
                  (struct image){.library = "(callers)", .kind = GKP_SHARED_OBJECT});
    code->lacks_callers = false;
    struct builder b = new_builder(context, NULL, d, code);
    size_t count = code->images.count + code->merged_images.count;
    job_list jobs = {.items = POOL_ARRAY(b.pool, struct job *, count)};
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        struct image *image = image_at(code, i);
        const char *ptx = image->source.ptx;
        if (!image->bytes.at && image->kind == GKP_PTX)
            image->bytes = (struct bytes){(const unsigned char *)ptx, strlen(ptx) + 1};
        else if (!image->bytes.at)
            ok = ok && (jobs.items[jobs.count++] = image_job(&b, image));
    }
    ok = ok && run_jobs(&jobs);
    for (size_t i = 0, next = 0; ok && i < code->images.count + code->merged_images.count; i++)
        ok = image_at(code, i)->bytes.at || finish_image(&b, image_at(code, i), jobs.items[next++]);
    close_workspace(&b.workspace);
    if (jobs.count > 0)
        tell_files_read(code, context);
    return ok;
}

const struct kernel_code *cuda_code_of(const struct code *code, const struct kernel *kernel)
{
    const struct kernel_code *built =
        kernel->number < code->kernels.count ? &code->kernels.items[kernel->number] : NULL;
    return built && built->builds.count > 0 ? built : NULL;
}

uint32_t most_registers(const struct kernel_code *code)
{
    uint32_t most = 0;
    EACH(build, code->builds)
        most = MAX(most, build->registers);
    return most;
}

void code_free(struct code *code)
{
    pool_free(&code->pool);
}
