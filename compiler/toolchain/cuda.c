/* Turns the files on a library's `cuda` line into artifacts, and chooses the kernels that get
 * prepared copies. nvcc.c does the compiling. */
#include "compiler/toolchain/builder.h"

static bool report_damage(struct builder *b, const struct library_file *file, const char *kind)
{
    return FAIL(b->diagnostics, file->location, "%s is not %s, or is damaged", file->path, kind);
}

struct artifact *add_binary(struct builder *b, const struct library_file *file,
                            enum gkp_image_kind kind, struct bytes bytes)
{
    struct artifact *c = new_artifact(b, file, kind, bytes);
    struct gk_image image = {kind, bytes.at, bytes.size};
    struct gpu_build build = {0};
    bool complete = true, ok = kind == GKP_CUBIN
                                   ? read_cubin(b->pool, image, &c->functions, &build)
                                   : read_fatbin(b->pool, image, &c->functions, &complete);
    c->image.architecture = build.architecture;
    c->image.exact = build.suffix;
    c->has_unlisted_functions = !complete;
    return ok || report_damage(b, file, kind == GKP_CUBIN ? "a cubin" : "a fatbin") ? c : NULL;
}

const struct ptx_module *parse_ptx_of(struct builder *b, const struct library_file *file,
                                      const char *text)
{
    const struct ptx_module *module = parse_ptx(&b->ptx_pool, text);
    return (module && module->target) || report_damage(b, file, "PTX") ? module : NULL;
}

struct artifact *add_ptx(struct builder *b, const struct library_file *file,
                         const struct ptx_module *module)
{
    struct artifact *c = new_artifact(b, file, GKP_PTX, (struct bytes){0});
    c->image.architecture = module->target;
    c->image.exact = module->suffix;
    read_ptx(b->pool, module, &c->functions);
    set_ptx(c, module, (struct preparation){0});
    return c;
}

void set_ptx(struct artifact *c, const struct ptx_module *module, struct preparation prepared)
{
    const char *text = c->image.source.ptx = prepared.text ? prepared.text : module->text;
    c->ptx = module;
    c->prepared = prepared;
    if (c->image.kind == GKP_PTX)
        c->image.bytes = (struct bytes){(const unsigned char *)text, strlen(text) + 1};
}

bool is_declared(const struct builder *b, const struct function *function)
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

struct preparation prepare_library(struct builder *b, const struct ptx_module *module,
                                   uint32_t architecture)
{
    if (!b->code->prepares || b->reads_all || architecture < FIRST_WITH_DEPENDENT_LAUNCH)
        return (struct preparation){0};
    function_list functions = {0};
    string_list symbols = {0};
    read_ptx(b->pool, module, &functions);
    EACH(function, functions)
        if (function->parameter_count <= GKP_MAX_PREPARED_PARAMETERS && is_declared(b, function))
            POOL_PUSH(b->pool, symbols, function->symbol);
    return prepare_ptx(b->pool, module, &symbols);
}

/* PTX for an older target stays as it is, since older GPUs run it too; its cubins get copies. */
static bool add_given_ptx(struct builder *b, const struct library_file *file, const char *text)
{
    const struct ptx_module *module = parse_ptx_of(b, file, text);
    size_t index = b->artifacts.count;
    bool takes_copies = true;
    if (!module || !add_ptx(b, file, module) ||
        (b->nvcc && !assemble_ptx(b, file, module, &takes_copies)))
        return false;
    if (takes_copies)
        set_ptx(&b->artifacts.items[index], module, prepare_library(b, module, module->target));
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
    struct bytes bytes;
    if (!read_file(b->pool, b->diagnostics, file->location, file->path, &bytes))
        return false;
    if (has_suffix(file->path, ".ptx"))
        return add_given_ptx(b, file, (const char *)bytes.at);
    return add_binary(b, file, has_suffix(file->path, ".cubin") ? GKP_CUBIN : GKP_FATBIN, bytes);
}

bool is_gpu_image(const char *path)
{
    return HAS_ANY_SUFFIX(path, ".ptx", ".cubin", ".fatbin");
}

bool check_cuda_library(struct builder *b)
{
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
