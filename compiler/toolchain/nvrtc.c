#include "compiler/toolchain/nvrtc.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

enum { FIRST_WITH_MINIMAL = 1204, FIRST_WITH_CACHE = 1209 };

/* Each returns 0 for success. */
static struct {
    int (*version)(int *major, int *minor);
    int (*count_architectures)(int *count);
    int (*list_architectures)(int *numbers);
    int (*create)(void **program, const char *text, const char *name, int header_count,
                  const char *const *headers, const char *const *header_names);
    int (*compile)(void *program, int count, const char *const *options);
    int (*log_size)(void *program, size_t *size);
    int (*log)(void *program, char *text);
    int (*ptx_size)(void *program, size_t *size);
    int (*ptx)(void *program, char *text);
} api;

static bool resolve(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address;
}

static void *open_library(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library || (resolve(library, "nvrtcVersion", &api.version) &&
                     resolve(library, "nvrtcGetNumSupportedArchs", &api.count_architectures) &&
                     resolve(library, "nvrtcGetSupportedArchs", &api.list_architectures) &&
                     resolve(library, "nvrtcCreateProgram", &api.create) &&
                     resolve(library, "nvrtcCompileProgram", &api.compile) &&
                     resolve(library, "nvrtcGetProgramLogSize", &api.log_size) &&
                     resolve(library, "nvrtcGetProgramLog", &api.log) &&
                     resolve(library, "nvrtcGetPTXSize", &api.ptx_size) &&
                     resolve(library, "nvrtcGetPTX", &api.ptx)))
        return library;
    dlclose(library);
    return NULL;
}

static void *search_for_library(struct pool *pool)
{
    static const char *const names[] = {"libnvrtc.so.13", "libnvrtc.so.12"};
    const char *named = from_environment("NVRTC", NULL), *nvcc = find_nvcc(pool);
    if (named)
        return open_library(named);
    const char *toolkits[] = {nvcc ? path_beside(pool, real_path(pool, nvcc), "..") : NULL,
                              from_environment("CUDA_HOME", NULL)};
    string_list folders = {0};
    for (size_t i = 0; i < COUNT_OF(toolkits); i++)
        if (toolkits[i]) {
            POOL_PUSH(pool, folders, pool_format(pool, "%s/lib64/", toolkits[i]));
            POOL_PUSH(pool, folders, pool_format(pool, "%s/lib/", toolkits[i]));
        }
    POOL_PUSH(pool, folders, "");
    POOL_PUSH(pool, folders, "/usr/local/cuda/lib64/");
    void *library = NULL;
    EACH(folder, folders)
        for (size_t i = 0; !library && i < COUNT_OF(names); i++)
            library = open_library(pool_format(pool, "%s%s", *folder, names[i]));
    return library;
}

/* The library is in lib, lib/x86_64-linux-gnu or targets/x86_64-linux/lib. */
static const char *find_ptxas(struct pool *pool, const char *library)
{
    static const char *const places[] = {"../bin/ptxas", "../../bin/ptxas", "../../../bin/ptxas"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (access(path_beside(pool, library, places[i]), X_OK) == 0)
            return real_path(pool, path_beside(pool, library, places[i]));
    return NULL;
}

static const char *list_architectures(struct pool *pool)
{
    const char *text = "";
    int count = 0;
    api.count_architectures(&count);
    int *numbers = POOL_ARRAY(pool, int, (size_t)count);
    api.list_architectures(numbers);
    for (int i = 0; i < count; i++)
        text = pool_format(pool, "%scompute_%d\n", text, numbers[i]);
    return text;
}

const struct nvrtc *find_nvrtc(void)
{
    static struct pool pool;
    static struct nvrtc found;
    static bool has_searched;
    void *library = has_searched ? NULL : search_for_library(&pool);
    const struct link_map *map;
    int major, minor;
    has_searched = true;
    if (library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 &&
        api.version(&major, &minor) == 0) {
        const char *path = real_path(&pool, map->l_name);
        found = (struct nvrtc){path, find_ptxas(&pool, path), list_architectures(&pool),
                               100 * major + minor};
        /* NVRTC opens this by its name alone, which the loader may not find. */
        dlopen(path_beside(&pool, path,
                           pool_format(&pool, "libnvrtc-builtins.so.%d.%d", major, minor)),
               RTLD_LAZY | RTLD_LOCAL);
    }
    return found.path ? &found : NULL;
}

/* The arguments are the library, the source, the options, and `-o` with the product. */
static bool compile(struct job *job)
{
    struct pool *pool = &job->scratch;
    const char *const *words = job->arguments.items;
    size_t option_count = 0, size = 0;
    while (strcmp(words[2 + option_count], "-o") != 0)
        option_count++;
    void *program;
    if (api.create(&program, read_text(pool, words[1]), "expressions.cu", 0, NULL, NULL) != 0)
        return false;
    int status = api.compile(program, (int)option_count, words + 2);
    if ((status ? api.log_size : api.ptx_size)(program, &size) != 0)
        return false;
    char *text = POOL_ARRAY(pool, char, size + 1);
    if ((status ? api.log : api.ptx)(program, text) != 0)
        return false;
    if (status)
        dprintf(STDERR_FILENO, "%sNVRTC failed with status %d\n", text, status);
    return !status && write_file(SILENTLY, job->product, text, strlen(text));
}

struct job *nvrtc_job(struct workspace *w, const struct nvrtc *nvrtc, const char *source)
{
    struct job *job = new_job(w, "nvrtc");
    job->function = compile;
    add_arguments(job, source, NULL);
    if (nvrtc->version >= FIRST_WITH_MINIMAL)
        add_arguments(job, "--minimal", NULL);
    /* To use its own cache, it would start the driver, which takes longer than compiling. */
    if (nvrtc->version >= FIRST_WITH_CACHE)
        add_arguments(job, "--no-cache", NULL);
    return job;
}
