/* Host code: a library's sources become one shared object, linked once with debug information to
 * read signatures from and once without for the plan. */
#include "compiler/base/embedded.h"
#include "compiler/toolchain/builder.h"

static bool is_cxx(const char *path)
{
    return HAS_ANY_SUFFIX(path, ".cpp", ".cc", ".cxx");
}

static bool is_shared_object(const char *path)
{
    return has_suffix(path, ".so") || strstr(base_name(path), ".so.");
}

bool is_host_file(const char *path)
{
    return is_shared_object(path) || is_cxx(path) || has_suffix(path, ".c");
}

/* It runs beside the file that declares the library, so that paths in flags are relative to it. */
static struct job compiler_job(struct builder *b, bool cxx)
{
    struct job job =
        new_job(&b->workspace, cxx ? from_environment("CXX", "c++") : from_environment("CC", "cc"));
    job.folder = path_beside(b->pool, b->library->location->source->path, ".");
    if (is_own_code(b->library))
        drop_c_dialect_flags(&job.arguments);
    drop_debug_flags(b->pool, &job.arguments);
    job.tool_words = job.arguments.count;
    return job;
}

/* __FILE__ must not depend on where the build happens. */
static const char *hide_folder(struct builder *b, struct job *job, const char *folder)
{
    folder = real_path(b->pool, folder);
    if (!strchr(folder, '='))
        PUSH(job->arguments, pool_format(b->pool, "-fmacro-prefix-map=%s=.", folder));
    return folder;
}

/* A wrapper's flags cannot be seen, so these undo them, and the header refuses what is left. */
static void keep_arithmetic_strict(struct builder *b, struct job *job)
{
    add_arguments(job, "-fno-fast-math", "-ffp-contract=off", "-include",
                  workspace_path(&b->workspace, CALL_HEADER_FOLDER "/" STRICT_HEADER), NULL);
#ifdef __x86_64__
    /* Where it can, GCC 12 fuses complex products in spite of -ffp-contract=off. */
    add_arguments(job, "-mfpmath=sse", "-mno-fma", "-mno-fma4", "-mno-avx512f", NULL);
#endif
}

static struct job compile_job(struct builder *b, const char *path, const char *object)
{
    struct job job = compiler_job(b, is_cxx(path));
    add_arguments(&job, "-O3", "-fPIC", "-fno-semantic-interposition", NULL);
    if (is_own_code(b->library))
        keep_arithmetic_strict(b, &job);
    EACH(folder, b->library->includes)
        add_arguments(&job, "-I", hide_folder(b, &job, *folder), NULL);
    add_arguments(&job, "-I", workspace_path(&b->workspace, CALL_HEADER_FOLDER), NULL);
    if (b->kind == CUDA_CODE)
        APPEND(job.arguments, b->toolkit_flags.items, b->toolkit_flags.count);
    APPEND(job.arguments, b->package_flags.items, b->package_flags.count);
    EACH(define, b->library->defines)
        add_arguments(&job, pool_format(b->pool, "-D%s", *define), NULL);
    APPEND(job.arguments, b->library->flags[HOST_CODE].items, b->library->flags[HOST_CODE].count);
    const char *folder = hide_folder(b, &job, path_beside(b->pool, path, "."));
    const char *source = pool_format(b->pool, "%s/%s", folder, base_name(path));
    drop_debug_flags(b->pool, &job.arguments);
    add_arguments(&job, "-g2", "-c", source, NULL);
    name_product(b, &job, object, BY_COMPILER);
    return job;
}

/* A missing symbol fails the build now, and not the load later; a kernel's calls to its own
 * library stay there, whatever the application defines. */
static struct job link_job(struct builder *b, const struct host_link *link,
                           const string_list *objects, bool strip)
{
    struct workspace *w = &b->workspace;
    struct job job = compiler_job(b, link->is_cxx);
    add_arguments(&job, "-shared", "-fPIC", "-Wl,-z,defs,-Bsymbolic,--build-id=none", NULL);
    APPEND(job.arguments, b->library->flags[HOST_CODE].items, b->library->flags[HOST_CODE].count);
    APPEND(job.arguments, objects->items, objects->count);
    APPEND(job.arguments, link->flags.items, link->flags.count);
    drop_debug_flags(b->pool, &job.arguments);
    add_arguments(&job, "-lm", strip ? "-s" : "-g2", NULL);
    name_product(b, &job, workspace_path(w, new_file_name(w, "host", ".so")), BY_LINKER);
    return job;
}

bool start_host_link(struct builder *b, const struct image *image, struct job *job)
{
    struct workspace *w = &b->workspace;
    const struct host_link *link = image->source.link;
    string_list objects = {POOL_ARRAY(b->pool, const char *, link->object_count),
                           .count = link->object_count};
    for (size_t i = 0; i < objects.count; i++) {
        objects.items[i] = workspace_path(w, new_file_name(w, "host", ".o"));
        if (!write_file(b->diagnostics, objects.items[i], link->objects[i].at,
                        link->objects[i].size))
            return false;
    }
    *job = link_job(b, link, &objects, true);
    return true;
}

/* `link` is NULL for a file that was given ready built. */
static bool add_candidate(struct builder *b, const struct library_file *file, const char *path,
                          const struct host_link *link)
{
    struct candidate candidate = {.image = {.kind = GKP_SHARED_OBJECT, .source.link = link},
                                  .file = file->path,
                                  .number = NONE};
    if (!read_file(b->pool, b->diagnostics, file->location, path, &candidate.image.bytes))
        return false;
    bool has_types;
    bool readable =
        read_shared_object(b->pool, candidate.image.bytes, &candidate.functions, &has_types);
    candidate.has_lost_types = link && !has_types;
    PUSH(b->candidates, candidate);
    return readable ||
           FAIL(b->diagnostics, file->location, "%s is not a 64-bit shared object", file->path);
}

static bool links_toolkit(const struct builder *b)
{
    EACH(flag, b->library->link_flags[b->kind])
        if (b->kind == CUDA_CODE &&
            HAS_ANY_PREFIX(*flag, "-lcudart", "-lcublas", "-lcufft", "-lcusolver", "-lcusparse",
                           "-lcurand", "-lnpp", "-lnvjpeg"))
            return true;
    return false;
}

/* Adds headers/strays.c, and the flags that send the library's calls through it. */
static bool watch_stray_calls(struct builder *b, string_list *objects, string_list *flags)
{
    static const char *const watched[] = {"cudaDeviceSynchronize",
                                          "cudaFree",
                                          "__cudaPushCallConfiguration",
                                          "cudaMemcpy",
                                          "cudaMemcpy2D",
                                          "cudaMemcpyToSymbol",
                                          "cudaMemcpyFromSymbol",
                                          "cudaMemset",
                                          "cudaMemcpyAsync",
                                          "cudaMemsetAsync",
                                          "cudaStreamSynchronize",
                                          "cudaMemcpy3D",
                                          "cudaMemset2D",
                                          "cudaMemcpyPeer",
                                          "cudaMemcpy2DAsync",
                                          "cudaMemcpy3DAsync",
                                          "cudaMemcpyToSymbolAsync",
                                          "cudaMemcpyFromSymbolAsync",
                                          "cudaMemset2DAsync",
                                          "cudaLaunchKernel",
                                          "cudaLaunchCooperativeKernel"};
    struct workspace *w = &b->workspace;
    const char *object = new_file_name(w, "strays", ".o");
    struct job job = new_job(w, from_environment("CC", "cc"));
    drop_c_dialect_flags(&job.arguments);
    job.tool_words = job.arguments.count;
    add_arguments(&job, "-O2", "-fPIC", "-g0", "-c", "strays.c", NULL);
    name_product(b, &job, object, UNTRACKED);
    PUSH(*objects, workspace_path(w, object));
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        PUSH(*flags, pool_format(b->pool, "-Wl,--wrap=%s,--wrap=%s_ptds,--wrap=%s_ptsz", watched[i],
                                 watched[i], watched[i]));
    return write_file(b->diagnostics, workspace_path(w, "strays.c"), strays_text,
                      strlen(strays_text)) &&
           run_jobs(w, &job, 1) && relay_job(b, &job, NULL, "the code that watches captures");
}

static bool links_cudart(const struct builder *b)
{
    EACH(flag, b->library->link_flags[b->kind])
        if (b->kind == CUDA_CODE && HAS_ANY_PREFIX(*flag, "-lcudart"))
            return true;
    return false;
}

/* Links the objects with their debug information, and keeps what the last link will need. */
static bool link_objects(struct builder *b, const struct library_file *file, string_list *objects,
                         bool cxx, bool has_cuda_objects)
{
    string_list flags = {0};
    bool ok = !(has_cuda_objects || links_cudart(b)) || watch_stray_calls(b, objects, &flags);
    APPEND(flags, b->library->link_flags[b->kind].items, b->library->link_flags[b->kind].count);
    APPEND(flags, b->package_link_flags.items, b->package_link_flags.count);
    if (b->kind == CUDA_CODE)
        APPEND(flags, b->toolkit_link_flags.items, b->toolkit_link_flags.count);
    if (has_cuda_objects)
        split_words(b->pool, "-lcudart_static -lrt -lpthread -ldl", &flags);
    struct host_link *link = POOL_NEW(b->pool, struct host_link);
    *link = (struct host_link){
        cxx,
        POOL_ARRAY(b->pool, struct bytes, objects->count),
        objects->count,
        {(void *)pool_copy(b->pool, flags.items, flags.count * sizeof *flags.items),
         .count = flags.count}};
    free(flags.items);
    for (size_t i = 0; ok && i < objects->count; i++)
        ok = read_file(b->pool, b->diagnostics, NULL, objects->items[i], &link->objects[i]);
    if (!ok)
        return false;
    struct job job = link_job(b, link, objects, false);
    return run_jobs(&b->workspace, &job, 1) &&
           relay_job(b, &job, b->library->location,
                     pool_format(b->pool, "library '%s'", b->library->name)) &&
           add_candidate(b, file, job.product, link);
}

static bool compile_sources(struct builder *b, const struct library_file **sources, size_t count)
{
    struct workspace *w = &b->workspace;
    struct job *jobs = POOL_ARRAY(b->pool, struct job, count);
    string_list objects = {0};
    const struct library_file **compiled = POOL_ARRAY(b->pool, const struct library_file *, count);
    size_t job_count = 0;
    bool cxx = false, ok = true;
    for (size_t i = 0; i < count; i++) {
        const char *object = new_file_name(w, "host", ".o"), *path = sources[i]->path;
        PUSH(objects, workspace_path(w, object));
        cxx |= is_cxx(path) || !is_host_file(path);
        if (is_host_file(path)) {
            compiled[job_count] = sources[i];
            jobs[job_count++] = compile_job(b, path, objects.items[i]);
        } else {
            ok = ok && compile_cuda_object(b, sources[i], object);
        }
    }
    bool ran = run_jobs(w, jobs, job_count);
    ok &= ran;
    for (size_t i = 0; ran && i < job_count; i++)
        ok &= relay_job(b, &jobs[i], compiled[i]->location, compiled[i]->path);
    struct library_file all = {count == 1 ? sources[0]->path : "its host sources",
                               sources[0]->location};
    ok = ok && link_objects(b, &all, &objects, cxx, job_count < count);
    free(objects.items);
    if (ok && (job_count < count || links_toolkit(b)))
        b->candidates.items[b->candidates.count - 1].image.architecture = b->toolkit_version;
    return ok;
}

bool build_host_library(struct builder *b)
{
    const struct library_file **sources =
        POOL_ARRAY(b->pool, const struct library_file *, b->library->files[b->kind].count);
    size_t count = 0;
    EACH(file, b->library->files[b->kind]) {
        if (b->kind == CUDA_CODE && is_gpu_image(file->path))
            continue;
        if (b->kind == HOST_CODE && !is_host_file(file->path))
            return FAIL(b->diagnostics, file->location, "host code is a .c, .cpp or .so file");
        if (!require_readable(b, file))
            return false;
        if (!is_shared_object(file->path))
            sources[count++] = file;
        else if (!add_candidate(b, file, file->path, NULL))
            return false;
    }
    return count == 0 || ((b->kind == HOST_CODE || find_toolkit(b)) && find_packages(b) &&
                          compile_sources(b, sources, count));
}
