/* Builds host code. A library's sources become one shared object, which is linked twice: with debug
 * information to read signatures from, and after scheduling without it, for the plan. */
#include <errno.h>
#include <sys/stat.h>

#include "compiler/base/embedded.h"
#include "compiler/toolchain/builder.h"
#include "runtime/plan/elf.h"

#define STRICT_HEADER CALL_HEADER_FOLDER "/gkc_strict.h"

/* It refuses a compiler whose arithmetic is not IEEE 754's. */
static const char strict_header_text[] =
    "#if defined __FAST_MATH__ || __FINITE_MATH_ONLY__ || defined __ASSOCIATIVE_MATH__ || \\\n"
    "    defined __RECIPROCAL_MATH__ || defined __NO_SIGNED_ZEROS__ || __FLT_EVAL_METHOD__ == 2\n"
    "#error \"CC forces inexact arithmetic on gkc's own code; name a plain compiler there, and \\\n"
    "give your libraries such flags in host_flags\"\n"
    "#endif\n"
    "_Static_assert(sizeof 1.0 == 8, \"CC makes constants single; name a plain compiler "
    "there\");\n";

bool supply_headers(struct builder *b)
{
    struct workspace *w = &b->workspace;
    const char *folder = workspace_path(w, CALL_HEADER_FOLDER);
    if (mkdir(folder, 0700) != 0)
        return FAIL(b->diagnostics, NULL, "cannot make %s: %s", folder, strerror(errno));
    /* The standard library's host code uses the same 16-bit floats as generated code. */
    return write_in_workspace(w, CALL_HEADER_FOLDER "/gkc_math.h", math_header_text) &&
           write_in_workspace(w, STRICT_HEADER, strict_header_text) &&
           write_in_workspace(w, CALL_HEADER_FOLDER "/gkrt_call.h", call_header_text);
}

struct job *own_c_job(struct builder *b, const char *source, const char *product)
{
    struct job *job = new_job(&b->workspace, from_environment("CC", "cc"));
    drop_c_dialect_flags(&job->arguments);
    job->tool_words = job->arguments.count;
    add_arguments(job, "-O2", "-fPIC", source, NULL);
    set_product(b, job, product, UNTRACKED);
    return job;
}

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
static struct job *compiler_job(struct builder *b, bool cxx)
{
    struct job *job =
        new_job(&b->workspace, cxx ? from_environment("CXX", "c++") : from_environment("CC", "cc"));
    job->folder = real_path(b->pool, path_beside(b->pool, b->library->location->source->path, "."));
    if (is_own_code(b->library))
        drop_c_dialect_flags(&job->arguments);
    drop_debug_flags(b->pool, &job->arguments);
    job->tool_words = job->arguments.count;
    return job;
}

/* __FILE__ must not depend on where the build happens. */
static const char *hide_folder(struct builder *b, struct job *job, const char *folder)
{
    folder = real_path(b->pool, folder);
    if (!strchr(folder, '='))
        add_arguments(job, pool_format(b->pool, "-fmacro-prefix-map=%s=.", folder), NULL);
    return folder;
}

/* A compiler's wrapper may add flags that gkc cannot see. These undo the usual ones, and the header
 * refuses any other that changes arithmetic. */
void keep_arithmetic_strict(struct builder *b, struct job *job)
{
    add_arguments(job, "-fno-fast-math", "-ffp-contract=off", "-include",
                  workspace_path(&b->workspace, STRICT_HEADER), NULL);
#ifdef __x86_64__
    /* Where it can, GCC 12 fuses complex products in spite of -ffp-contract=off. */
    add_arguments(job, "-mfpmath=sse", "-mno-fma", "-mno-fma4", "-mno-avx512f", NULL);
#endif
}

static struct job *compile_job(struct builder *b, const struct external_flags *external,
                               const char *path, const char *object)
{
    struct job *job = compiler_job(b, is_cxx(path));
    add_arguments(job, "-O3", "-fPIC", "-fno-semantic-interposition", NULL);
    if (is_own_code(b->library))
        keep_arithmetic_strict(b, job);
    EACH(folder, b->library->includes)
        add_arguments(job, "-I", hide_folder(b, job, *folder), NULL);
    add_arguments(job, "-I", workspace_path(&b->workspace, CALL_HEADER_FOLDER), NULL);
    add_argument_list(job, &external->compile);
    EACH(define, b->library->defines)
        add_arguments(job, pool_format(b->pool, "-D%s", *define), NULL);
    add_argument_list(job, &b->library->flags[HOST_CODE]);
    const char *folder = hide_folder(b, job, path_beside(b->pool, path, "."));
    const char *source = pool_format(b->pool, "%s/%s", folder, base_name(path));
    drop_debug_flags(b->pool, &job->arguments);
    add_arguments(job, "-g2", "-c", source, NULL);
    set_product(b, job, object, BY_COMPILER);
    return job;
}

/* With -z defs, a missing symbol fails the build and not the load. With -Bsymbolic, a kernel's
 * calls stay within its library, whatever the application defines. */
static struct job *link_job(struct builder *b, const struct host_link *link,
                            const string_list *objects, bool strip)
{
    struct workspace *w = &b->workspace;
    struct job *job = compiler_job(b, link->is_cxx);
    add_arguments(job, "-shared", "-fPIC", "-Wl,-z,defs,-Bsymbolic,--build-id=none", NULL);
    add_argument_list(job, &b->library->flags[HOST_CODE]);
    add_argument_list(job, objects);
    add_argument_list(job, &link->flags);
    drop_debug_flags(b->pool, &job->arguments);
    add_arguments(job, "-lm", strip ? "-s" : "-g2", NULL);
    set_product(b, job, workspace_path(w, new_file_name(w, "host", ".so")), BY_LINKER);
    return job;
}

struct job *final_link_job(struct builder *b, const struct host_link *link)
{
    string_list paths = {0};
    EACH(object, link->objects) {
        const char *path =
            workspace_path(&b->workspace, new_file_name(&b->workspace, "host", ".o"));
        if (!write_file(b->diagnostics, path, object->at, object->size))
            return NULL;
        POOL_PUSH(b->pool, paths, path);
    }
    return link_job(b, link, &paths, true);
}

/* `link` is NULL for a file that was given ready built. */
static bool add_shared_object(struct builder *b, const struct library_file *file, const char *path,
                              const struct host_link *link, uint32_t cuda_version)
{
    struct bytes bytes;
    if (!read_file(b->pool, b->diagnostics, file->location, path, &bytes))
        return false;
    struct artifact *c = new_artifact(b, file, GKP_SHARED_OBJECT, bytes);
    bool has_types;
    if (!read_shared_object(b->pool, (struct gk_image){GKP_SHARED_OBJECT, bytes.at, bytes.size},
                            &c->functions, &has_types))
        return FAIL(b->diagnostics, file->location, "%s is not a 64-bit shared object", file->path);
    if (b->kind == HOST_CODE && !is_own_code(b->library)) {
        struct gk_image image = {GKP_SHARED_OBJECT, bytes.at, bytes.size};
        read_image_variables(b->pool, image, &c->variables);
        if (b->only_lists)
            read_variable_types(b->pool, image, &c->variables);
    }
    c->image.architecture = cuda_version;
    c->image.source.link = link;
    c->has_lost_types = link && !has_types;
    return true;
}

/* Adds a file of wrappers, and a --wrap for each function that it wraps. */
static bool add_wrappers(struct builder *b, const char *source, string_list *objects,
                         string_list *flags)
{
    static const char prefix[] = "__wrap_";
    struct workspace *w = &b->workspace;
    struct bytes bytes;
    if (!write_in_workspace(w, "wrappers.c", source))
        return false;
    struct job *job = own_c_job(b, "wrappers.c", new_file_name(w, "wrappers", ".o"));
    add_arguments(job, "-g0", "-c", NULL);
    if (!run_job(job) || !report_job(b, job, NULL, "the code that wraps CUDA's calls") ||
        !read_product(b, job, &bytes))
        return false;
    POOL_PUSH(b->pool, *objects, workspace_path(w, job->product));
    struct gk_image object = {GKP_SHARED_OBJECT, bytes.at, bytes.size};
    struct gk_elf_symbol symbol;
    Elf64_Shdr table = gk_find_elf_section(object, SHT_SYMTAB);
    for (size_t i = 0; gk_elf_symbol(object, table, i, &symbol); i++)
        if (has_prefix(symbol.name, prefix))
            POOL_PUSH(b->pool, *flags,
                      pool_format(b->pool, "-Wl,--wrap=%s", symbol.name + strlen(prefix)));
    return true;
}

/* Links the objects with their debug information, and keeps what the last link will need. */
static bool link_objects(struct builder *b, const struct library_file *file,
                         const struct external_flags *external, string_list *objects, bool cxx,
                         bool has_cuda_objects)
{
    const string_list *own = &b->library->link_flags[b->kind];
    bool uses_cudart = has_cuda_objects, uses_toolkit = has_cuda_objects;
    for (size_t i = 0; b->kind == CUDA_CODE && i < own->count; i++) {
        uses_cudart |= has_prefix(own->items[i], "-lcudart");
        uses_toolkit |= HAS_ANY_PREFIX(own->items[i], "-lcudart", "-lcublas", "-lcufft",
                                       "-lcusolver", "-lcusparse", "-lcurand", "-lnpp", "-lnvjpeg");
    }
    struct host_link *link = POOL_NEW(b->pool, struct host_link);
    if ((uses_cudart && !add_wrappers(b, stream_wrappers_text, objects, &link->flags)) ||
        (shares_globals(b) && !add_wrappers(b, symbol_wrappers_text, objects, &link->flags)))
        return false;
    POOL_APPEND(b->pool, link->flags, own->items, own->count);
    POOL_APPEND(b->pool, link->flags, external->link.items, external->link.count);
    if (has_cuda_objects && b->links_device_code)
        POOL_PUSH(b->pool, link->flags, "-lcudadevrt");
    if (has_cuda_objects)
        split_words(b->pool, "-lcudart_static -lrt -lpthread -ldl", &link->flags);
    link->is_cxx = cxx;
    link->objects.items = POOL_ARRAY(b->pool, struct bytes, objects->count);
    EACH(path, *objects)
        if (!read_file(b->pool, b->diagnostics, NULL, *path,
                       &link->objects.items[link->objects.count++]))
            return false;
    struct job *job = link_job(b, link, objects, false);
    return run_job(job) &&
           report_job(b, job, b->library->location,
                      pool_format(b->pool, "library '%s'", b->library->name)) &&
           add_shared_object(b, file, job->product, link,
                             uses_toolkit ? external->cuda_version : 0);
}

static bool compile_sources(struct builder *b, const struct library_file **sources, size_t count)
{
    struct workspace *w = &b->workspace;
    struct external_flags external;
    if (!find_external_flags(b, &external))
        return false;
    job_list jobs = {.items = POOL_ARRAY(b->pool, struct job *, count)};
    string_list objects = {0}, cuda_objects = {0};
    bool cxx = false, ok = true;
    for (size_t i = 0; i < count; i++) {
        const char *path = sources[i]->path, *object = is_host_file(path)
                                                           ? new_file_name(w, "host", ".o")
                                                           : compile_cuda_object(b, sources[i]);
        if (!object)
            return false;
        POOL_PUSH(b->pool, objects, workspace_path(w, object));
        cxx |= is_cxx(path) || !is_host_file(path);
        if (is_host_file(path))
            jobs.items[jobs.count++] = compile_job(b, &external, path, objects.items[i]);
        else
            POOL_PUSH(b->pool, cuda_objects, object);
    }
    if (cuda_objects.count > 0 && b->links_device_code) {
        const char *linked = link_cuda_objects(b, sources[0], &cuda_objects);
        if (!linked)
            return false;
        POOL_PUSH(b->pool, objects, workspace_path(w, linked));
    }
    if (!run_jobs(&jobs))
        return false;
    for (size_t i = 0, next = 0; i < count; i++)
        if (is_host_file(sources[i]->path))
            ok &= report_job(b, jobs.items[next++], sources[i]->location, sources[i]->path);
    struct library_file all = {count == 1 ? sources[0]->path : "its host sources",
                               sources[0]->location};
    return ok && link_objects(b, &all, &external, &objects, cxx, jobs.count < count);
}

bool build_host_library(struct builder *b)
{
    const struct library_file **sources =
        POOL_ARRAY(b->pool, const struct library_file *, b->library->files[b->kind].count);
    size_t count = 0;
    EACH(file, b->library->files[b->kind]) {
        if (b->kind == CUDA_CODE && !is_host_file(file->path) && !is_compiled_by_nvcc(b, file))
            continue;
        if (b->kind == HOST_CODE && !is_host_file(file->path))
            return FAIL(b->diagnostics, file->location, "host code is a .c, .cpp or .so file");
        if (!require_readable(b, file))
            return false;
        if (!is_shared_object(file->path))
            sources[count++] = file;
        else if (!add_shared_object(b, file, file->path, NULL, 0))
            return false;
    }
    return count == 0 || compile_sources(b, sources, count);
}
