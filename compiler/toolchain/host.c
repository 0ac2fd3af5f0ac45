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
static struct job link_job(struct builder *b, bool cxx, bool cudart, const string_list *objects,
                           const char *output, bool strip)
{
    struct job job = compiler_job(b, cxx);
    add_arguments(&job, "-shared", "-fPIC", "-Wl,-z,defs,-Bsymbolic,--build-id=none", NULL);
    APPEND(job.arguments, b->library->flags[HOST_CODE].items, b->library->flags[HOST_CODE].count);
    APPEND(job.arguments, objects->items, objects->count);
    const string_list *flags = &b->library->link_flags[b->kind];
    APPEND(job.arguments, flags->items, flags->count);
    APPEND(job.arguments, b->package_link_flags.items, b->package_link_flags.count);
    if (b->kind == CUDA_CODE)
        APPEND(job.arguments, b->toolkit_link_flags.items, b->toolkit_link_flags.count);
    if (cudart)
        add_arguments(&job, "-lcudart_static", "-lrt", "-lpthread", "-ldl", NULL);
    drop_debug_flags(b->pool, &job.arguments);
    add_arguments(&job, "-lm", strip ? "-s" : "-g2", NULL);
    name_product(b, &job, output, BY_LINKER);
    return job;
}

static bool add_candidate(struct builder *b, const struct library_file *file, const char *described,
                          const char *kept)
{
    struct candidate candidate = {
        .image.kind = GKP_SHARED_OBJECT, .file = file->path, .number = NONE};
    struct bytes bytes;
    if (!read_file(b->pool, b->diagnostics, file->location, described, &bytes) ||
        !read_file(b->pool, b->diagnostics, file->location, kept, &candidate.image.bytes))
        return false;
    bool has_types;
    bool readable = read_shared_object(b->pool, bytes, &candidate.functions, &has_types);
    candidate.has_lost_types = described != kept && !has_types;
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
static bool watch_stray_calls(struct builder *b, string_list *objects)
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
        PUSH(*objects, pool_format(b->pool, "-Wl,--wrap=%s,--wrap=%s_ptds,--wrap=%s_ptsz",
                                   watched[i], watched[i], watched[i]));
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

static bool compile_sources(struct builder *b, const struct library_file **sources, size_t count)
{
    struct workspace *w = &b->workspace;
    struct job *jobs = POOL_ARRAY(b->pool, struct job, MAX(count, 2));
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
    if (job_count < count || links_cudart(b))
        ok = ok && watch_stray_calls(b, &objects);
    const char *outputs[2];
    for (int strip = 0; ok && strip < 2; strip++) {
        outputs[strip] = workspace_path(w, new_file_name(w, "host", ".so"));
        jobs[strip] = link_job(b, cxx, job_count < count, &objects, outputs[strip], strip);
    }
    free(objects.items);
    struct library_file all = {count == 1 ? sources[0]->path : "its host sources",
                               sources[0]->location};
    ok = ok && run_jobs(w, jobs, 2) &&
         relay_job(b, &jobs[jobs[0].succeeded], b->library->location,
                   pool_format(b->pool, "library '%s'", b->library->name)) &&
         add_candidate(b, &all, outputs[0], outputs[1]);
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
        else if (!add_candidate(b, file, file->path, file->path))
            return false;
    }
    return count == 0 || ((b->kind == HOST_CODE || find_toolkit(b)) && find_packages(b) &&
                          compile_sources(b, sources, count));
}
