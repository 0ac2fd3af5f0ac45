/* Links the PTX of a library's files, architecture by architecture. */
#include "compiler/ptx/link.h"
#include "compiler/toolchain/nvcc.h"

bool need_linking(const unit_list *units)
{
    EACH(u, *units)
        EACH(build, u->builds)
            if (build->ptx && find_unresolved(u->builder->pool, build->ptx))
                return true;
    return false;
}

static bool read_given_ptx(struct builder *b, ptx_module_list *modules)
{
    EACH(file, b->library->files[CUDA_CODE]) {
        struct bytes bytes;
        if (!has_suffix(file->path, ".ptx"))
            continue;
        if (!read_file(b->pool, b->diagnostics, file->location, file->path, &bytes))
            return false;
        const struct ptx_module *module = parse_ptx_of(b, file, (const char *)bytes.at);
        if (!module)
            return false;
        POOL_PUSH(b->pool, *modules, module);
    }
    return true;
}

static bool link_build(struct unit *u, struct arch_build *build, const ptx_module_list *modules)
{
    struct builder *b = u->builder;
    const char *symbol, *text = link_ptx(b->pool, modules, &symbol);
    if (text && !(build->ptx = parse_ptx_of(b, u->file, text)))
        return false;
    if (text && !(symbol = find_unresolved(b->pool, build->ptx)))
        return true;
    const char *name = demangle(b->pool, symbol);
    return FAIL(
        b->diagnostics, b->library->location, "'%s' is %s of library '%s'", name ? name : symbol,
        text ? "used on the GPU, but defined in no .cu or .ptx file" : "defined in several files",
        b->library->name);
}

bool link_units(struct builder *b, const unit_list *units, struct unit *linked)
{
    ptx_module_list given = {0};
    if (!read_given_ptx(b, &given))
        return false;
    *linked = (struct unit){b, .file = units->items->file};
    EACH(u, *units) {
        if (!relay_builds(u))
            return false;
        POOL_APPEND(b->pool, linked->instances, u->instances.items, u->instances.count);
    }
    /* All units have the same builds. */
    for (size_t i = 0; i < units->items->builds.count; i++) {
        ptx_module_list modules = {0};
        EACH(u, *units)
            if (!u->builds.items[i].has_failed)
                POOL_PUSH(b->pool, modules, u->builds.items[i].ptx);
        if (modules.count < units->count)
            continue;
        POOL_APPEND(b->pool, modules, given.items, given.count);
        add_build(linked, units->items->builds.items[i].architecture);
        if (!link_build(linked, &linked->builds.items[linked->builds.count - 1], &modules))
            return false;
    }
    return linked->builds.count > 0 ||
           FAIL(b->diagnostics, b->library->location,
                "there is no GPU for which all the files of library '%s' build", b->library->name);
}
