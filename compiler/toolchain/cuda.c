/* CUDA code: sorts a library's files by kind, and takes in those that are already built. */
#include "compiler/toolchain/builder.h"

bool add_cuda_candidate(struct builder *b, const struct library_file *file,
                        enum gkp_image_kind kind, struct bytes bytes)
{
    static const char *const names[] = {
        [GKP_CUBIN] = "a cubin", [GKP_PTX] = "PTX", [GKP_FATBIN] = "a fatbin"};
    struct candidate c = {.image = {.kind = kind, .bytes = bytes},
                          .file = file->path,
                          .instances = b->instances,
                          .number = NONE};
    struct gpu_build build = {0};
    bool readable, complete = true;
    if (kind == GKP_PTX) {
        const char *text = (const char *)bytes.at;
        c.image.bytes.size = strlen(text) + 1;
        c.ptx = c.image.source.ptx = text;
        build.architecture = ptx_target(text, &build.suffix);
        readable = read_ptx(b->pool, text, &c.functions) && build.architecture;
    } else if (kind == GKP_CUBIN) {
        readable = read_cubin(b->pool, bytes, &c.functions, &build);
    } else {
        readable = read_fatbin(b->pool, bytes, &c.functions, &complete);
    }
    c.image.architecture = build.architecture;
    c.image.exact = build.suffix;
    c.opaque = !complete;
    PUSH(b->candidates, c);
    return readable || FAIL(b->diagnostics, file->location, "%s is not %s, or is damaged",
                            file->path, names[kind]);
}

bool is_called(const struct builder *b, const struct function *function)
{
    struct pool pool = {0};
    bool called = b->reads_all;
    EACH(kernel, b->context->used_kernels) {
        const char *instance = b->instances[(*kernel)->number];
        const char *preferred = preferred_symbol(*kernel, CUDA_CODE);
        called = called || ((*kernel)->library == b->library &&
                            ((instance && strcmp(instance, function->symbol) == 0) ||
                             (preferred && may_name(&pool, function, preferred)) ||
                             may_name(&pool, function, wanted_symbol(*kernel, CUDA_CODE))));
    }
    pool_free(&pool);
    return called;
}

struct preparation prepare_library(struct builder *b, struct bytes ptx, uint32_t architecture)
{
    if (!b->code->prepares || b->reads_all || architecture < FIRST_WITH_DEPENDENT_LAUNCH)
        return (struct preparation){0};
    function_list functions = {0};
    string_list symbols = {0};
    read_ptx(b->pool, (const char *)ptx.at, &functions);
    EACH(function, functions)
        if (function->parameter_count <= GKP_MAX_PREPARED_PARAMETERS && is_called(b, function))
            PUSH(symbols, function->symbol);
    struct preparation prepared = prepare_ptx(b->pool, (const char *)ptx.at, &symbols);
    free(functions.items);
    free(symbols.items);
    return prepared;
}

void give_copies(struct candidate *candidate, struct preparation prepared)
{
    candidate->prepared = prepared;
    candidate->image.source.ptx = prepared.text ? prepared.text : candidate->ptx;
    if (prepared.text && candidate->image.kind == GKP_PTX)
        candidate->image.bytes =
            (struct bytes){(const unsigned char *)prepared.text, strlen(prepared.text) + 1};
}

/* PTX for an older target stays as it is, since older GPUs run it too; its cubins get copies. */
static bool add_given_ptx(struct builder *b, const struct library_file *file, struct bytes ptx)
{
    size_t index = b->candidates.count;
    bool takes_copies = true;
    if (!add_cuda_candidate(b, file, GKP_PTX, ptx) ||
        (b->nvcc && !assemble_ptx(b, file, ptx, &takes_copies)))
        return false;
    struct candidate *candidate = &b->candidates.items[index];
    if (takes_copies)
        give_copies(candidate, prepare_library(b, ptx, candidate->image.architecture));
    return true;
}

bool require_nvcc(struct builder *b, const struct library_file *file)
{
    return b->nvcc || FAIL(b->diagnostics, file->location,
                           "building this needs the CUDA toolkit's nvcc, which is not "
                           "on the PATH; NVCC can name it");
}

static bool add_file(struct builder *b, const struct library_file *file)
{
    b->instances = POOL_ARRAY(b->pool, const char *, b->context->used_kernels.count);
    if (has_suffix(file->path, ".cu"))
        return require_nvcc(b, file) && require_readable(b, file) && compile_cuda_source(b, file);
    enum gkp_image_kind kind = has_suffix(file->path, ".ptx")     ? GKP_PTX
                               : has_suffix(file->path, ".cubin") ? GKP_CUBIN
                                                                  : GKP_FATBIN;
    struct bytes bytes;
    return read_file(b->pool, b->diagnostics, file->location, file->path, &bytes) &&
           (kind == GKP_PTX ? add_given_ptx(b, file, bytes)
                            : add_cuda_candidate(b, file, kind, bytes));
}

bool is_gpu_image(const char *path)
{
    return HAS_ANY_SUFFIX(path, ".ptx", ".cubin", ".fatbin");
}

bool prepare_for_nvcc(struct builder *b)
{
    b->nvcc = b->nvcc ? b->nvcc : find_nvcc(b->pool);
    /* nvcc hands its arguments to a shell, which would act on anything else. */
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_=+,./:";
    EACH(flag, b->library->flags[CUDA_CODE])
        if ((*flag)[strspn(*flag, allowed)])
            return FAIL(b->diagnostics, b->library->location,
                        "the flag '%s' has a character that nvcc would hand to a "
                        "shell; give each flag its own string, and macros with 'define'",
                        *flag);
    EACH(file, b->library->files[CUDA_CODE])
        if (!has_suffix(file->path, ".cu") && !is_gpu_image(file->path) &&
            !is_host_file(file->path))
            return FAIL(b->diagnostics, file->location,
                        "CUDA code is a .cu, .ptx, .cubin or .fatbin file, or for functions a .c, "
                        ".cpp or .so file");
    return true;
}

bool build_cuda_library(struct builder *b)
{
    EACH(file, b->library->files[CUDA_CODE])
        if (!is_host_file(file->path) && !add_file(b, file))
            return false;
    return true;
}
