/* Turns the files on a library's `cuda` line into artifacts, and chooses the kernels that get
 * prepared copies. nvcc.c does the compiling. */
#include "compiler/toolchain/nvcc.h"
#include "compiler/toolchain/source_scan.h"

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
    if (ok)
        read_image_variables(b->pool, image, &c->variables);
    return ok || report_damage(b, file, kind == GKP_CUBIN ? "a cubin" : "a fatbin") ? c : NULL;
}

const struct ptx_module *parse_ptx_of(struct builder *b, const struct library_file *file,
                                      const char *text)
{
    const struct ptx_module *module = parse_ptx(&b->ptx_pool, text);
    return (module && module->target) || report_damage(b, file, "PTX") ? module : NULL;
}

struct artifact *add_ptx(struct builder *b, const struct library_file *file,
                         const struct ptx_module *module, struct preparation prepared)
{
    struct artifact *c = new_artifact(b, file, GKP_PTX, (struct bytes){0});
    c->image.architecture = module->target;
    c->image.exact = module->suffix;
    read_ptx(b->pool, module, &c->functions);
    set_ptx(b, c, module, prepared);
    return c;
}

void set_ptx(struct builder *b, struct artifact *c, const struct ptx_module *module,
             struct preparation prepared)
{
    const char *text = c->image.source.ptx = prepared.text ? prepared.text : module->text;
    c->ptx = module;
    c->prepared = prepared;
    if (!is_own_code(b->library)) {
        c->variables = (variable_list){0};
        read_ptx_variables(b->pool, module, &c->variables);
    }
    if (b->only_lists && c->image.kind == GKP_PTX)
        add_effects(b->pool, module, &c->functions, 0);
    if (c->image.kind == GKP_PTX)
        c->image.bytes = (struct bytes){(const unsigned char *)text, strlen(text) + 1};
}

const struct wanted *find_wanted(const struct builder *b, const struct function *function)
{
    struct pool pool = {0};
    const struct wanted *found = NULL;
    EACH(wanted, b->wanted)
        if ((!found || !found->needs_types) &&
            ((wanted->preferred && may_name(&pool, function, wanted->preferred)) ||
             may_name(&pool, function, symbol_of_instance(&b->instances, wanted->symbol))))
            found = wanted;
    pool_free(&pool);
    return found;
}

struct preparation prepare_library(struct builder *b, const struct ptx_module *module,
                                   uint32_t architecture)
{
    if (!b->code->prepares || b->only_lists || architecture < FIRST_WITH_DEPENDENT_LAUNCH)
        return (struct preparation){0};
    function_list functions = {0};
    copy_requests requests = {0};
    read_ptx(b->pool, module, &functions);
    EACH(function, functions) {
        const struct wanted *wanted = find_wanted(b, function);
        if (wanted && function->parameter_count <= GKP_MAX_PREPARED_PARAMETERS)
            POOL_PUSH(b->pool, requests,
                      (struct copy_request){function->symbol, !wanted->never_releases});
    }
    return prepare_ptx(b->pool, module, &requests, b->code->has_gates);
}

/* PTX for an older target stays as it is, since older GPUs run it too; its cubins get copies. */
static bool add_given_ptx(struct builder *b, const struct library_file *file, const char *text)
{
    const struct ptx_module *module = parse_ptx_of(b, file, text);
    size_t index = b->artifacts.count;
    bool takes_copies = true;
    if (!module || !add_ptx(b, file, module, (struct preparation){0}) ||
        (b->nvcc && !b->only_lists && !assemble_ptx(b, file, module, &takes_copies)))
        return false;
    if (takes_copies)
        set_ptx(b, &b->artifacts.items[index], module, prepare_library(b, module, module->target));
    return true;
}

bool require_nvcc(struct builder *b, const struct library_file *file)
{
    return b->nvcc || FAIL(b->diagnostics, file->location,
                           "building this needs the CUDA toolkit's nvcc, which is not "
                           "on the PATH; NVCC can name it");
}

static bool add_prebuilt(struct builder *b, const struct library_file *file)
{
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

/* Build files often list a source's headers beside it. */
static void list_included(struct builder *b)
{
    struct library sources = *b->library;
    memset(&sources.files[CUDA_CODE], 0, sizeof sources.files[CUDA_CODE]);
    bool has_headers = false;
    EACH(file, b->library->files[CUDA_CODE]) {
        has_headers |= has_suffix(file->path, ".cuh");
        if (has_suffix(file->path, ".cu"))
            POOL_PUSH(b->pool, sources.files[CUDA_CODE], *file);
    }
    b->included =
        has_headers ? scan_library_sources(b->pool, &sources, CUDA_CODE) : (string_list){0};
}

bool is_compiled_by_nvcc(const struct builder *b, const struct library_file *file)
{
    for (size_t i = 0; has_suffix(file->path, ".cuh") && i < b->included.count; i++)
        if (is_same_file(b->included.items[i], file->path))
            return false;
    return is_cuda_source(file->path);
}

bool check_cuda_library(struct builder *b)
{
    EACH(file, b->library->files[CUDA_CODE])
        if (!is_cuda_source(file->path) && !is_gpu_image(file->path) && !is_host_file(file->path))
            return FAIL(
                b->diagnostics, file->location,
                "CUDA code is a .cu, .cuh, .ptx, .cubin or .fatbin file, or for functions a .c, "
                ".cpp or .so file");
    list_included(b);
    return take_cuda_flags(b);
}

static bool compile_sources(struct builder *b, unit_list *units)
{
    units->count = 0;
    EACH(file, b->library->files[CUDA_CODE]) {
        if (!is_compiled_by_nvcc(b, file))
            continue;
        POOL_PUSH(b->pool, *units, (struct unit){b, .file = file});
        if (!compile_to_ptx(&units->items[units->count - 1]))
            return false;
    }
    return true;
}

/* `built` is one of the sources, or was linked from them all. */
static bool add_unit(struct builder *b, struct unit *built, unit_list sources)
{
    size_t first = b->artifacts.count;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): each source has a unit */
    b->instances = built->instances;
    bool ok = add_builds(built);
    EACH(source, sources)
        ok = ok && recover_types(source, first);
    b->instances = (instance_list){0};
    return ok;
}

bool build_cuda_library(struct builder *b)
{
    unit_list units = {0};
    struct unit linked;
    if (!compile_sources(b, &units))
        return false;
    if (!b->links_device_code && need_linking(&units)) {
        b->links_device_code = true;
        if (!compile_sources(b, &units))
            return false;
    }
    bool links = b->links_device_code && units.count > 0;
    if (links && !(link_units(b, &units, &linked) && add_unit(b, &linked, units)))
        return false;
    struct unit *u = units.items;
    EACH(file, b->library->files[CUDA_CODE]) {
        bool is_source = is_cuda_source(file->path);
        if (is_host_file(file->path) || is_source != is_compiled_by_nvcc(b, file) ||
            (links && (is_source || has_suffix(file->path, ".ptx"))))
            continue;
        if (!(is_source ? add_unit(b, u, (unit_list){u, 1, 1}) : add_prebuilt(b, file)))
            return false;
        u += is_source;
    }
    return true;
}
