/* Assembles PTX into cubins, with the prepared copies, and makes artifacts of both. */
#include "compiler/ptx/link.h"
#include "compiler/toolchain/nvcc.h"
#include "compiler/toolchain/nvrtc.h"

/* NULL after an error. */
static struct job *cubin_job(struct unit *u, const char *architecture, const char *ptx,
                             bool needs_device_runtime)
{
    struct workspace *w = &u->builder->workspace;
    const char *input = new_file_name(w, "cuda", ".ptx");
    if (!write_in_workspace(w, input, ptx))
        return NULL;
    struct job *job = nvcc_job(u, "-cubin", architecture, input, ".cubin");
    if (needs_device_runtime)
        add_arguments(job, "-dlink", NULL);
    return job;
}

static bool start_assembly(struct unit *u, struct arch_build *build)
{
    const char *text = build->prepared.text ? build->prepared.text : build->ptx->text;
    return (build->job = cubin_job(u, build->name, text, uses_device_runtime(build->ptx)));
}

/* Where ptxas refuses the prepared copies, it tries again without. */
static bool assemble(struct unit *u)
{
    EACH(build, u->builds) {
        if (build->has_failed)
            continue;
        build->prepared = prepare_library(u->builder, build->ptx, build->architecture.number);
        if (build->architecture.ptx_only)
            continue;
        build->ptx_messages = build->job ? build->job->output : NULL;
        if (!start_assembly(u, build))
            return false;
    }
    if (!run_builds(u))
        return false;
    EACH(build, u->builds)
        if (build->prepared.text && build->has_failed) {
            build->prepared = (struct preparation){0};
            u->refused_copies = true;
            if (!start_assembly(u, build))
                return false;
        }
    return run_builds(u);
}

bool add_cubin(struct unit *u, const struct arch_build *build)
{
    struct builder *b = u->builder;
    struct bytes cubin;
    struct artifact *artifact =
        read_product(b, build->job, &cubin) ? add_binary(b, u->file, GKP_CUBIN, cubin) : NULL;
    if (!artifact)
        return false;
    artifact->image.exact = build->architecture.suffix == 'a';
    artifact->is_assembled = true;
    artifact->image.source.architecture = build->architecture;
    artifact->instances = u->instances;
    EACH(function, artifact->functions)
        function->build.suffix = build->architecture.suffix;
    set_ptx(b, artifact, build->ptx, build->prepared);
    return true;
}

static bool add_cubins(struct unit *u)
{
    if (!assemble(u) || !relay_builds(u))
        return false;
    EACH(build, u->builds)
        if (!build->has_failed && !build->architecture.ptx_only && !add_cubin(u, build))
            return false;
    return true;
}

bool add_builds(struct unit *u)
{
    struct builder *b = u->builder;
    /* Only a cubin shows registers, which a draft tells. */
    if (!(b->only_lists && !(b->details & OF_ALL_KERNELS) ? relay_builds(u) : add_cubins(u)))
        return false;
    /* The driver does not link PTX with the device runtime. */
    EACH(build, u->builds)
        if (b->only_lists ? !build->has_failed
                          : keeps_ptx(u, build) &&
                                (build->architecture.ptx_only || !uses_device_runtime(build->ptx)))
            add_ptx(b, u->file, build->ptx, build->prepared)->instances = u->instances;
    return true;
}

static bool wants_cubins(const struct builder *b)
{
    EACH(architecture, b->architectures)
        if (!architecture->ptx_only)
            return true;
    return b->architectures.count == 0;
}

bool assemble_ptx(struct builder *b, const struct library_file *file, const struct ptx_module *ptx,
                  bool *takes_copies)
{
    struct unit u = {b, .file = file};
    if (!ptx->suffix && !wants_cubins(b))
        return true;
    if (ptx->suffix)
        add_build(&u, (struct architecture){ptx->target, ptx->suffix, false});
    else if (!plan_builds(&u, ptx->target))
        return false;
    EACH(build, u.builds)
        build->ptx = ptx;
    bool ok = add_cubins(&u);
    *takes_copies = !u.refused_copies;
    return ok;
}

struct job *assembly_job(struct builder *b, const struct image_source *source)
{
    const char *name =
        pool_format(b->pool, "%u%.1s", source->architecture.number, &source->architecture.suffix);
    if (source->is_generated && find_nvrtc() && find_nvrtc()->ptxas)
        return ptxas_job(b, name, source->ptx);
    struct pool pool = {0};
    const struct ptx_module *module = parse_ptx(&pool, source->ptx);
    bool needs_device_runtime = module && uses_device_runtime(module);
    pool_free(&pool);
    return require_nvcc(b, &(struct library_file){NULL, b->library->location})
               ? cubin_job(&(struct unit){.builder = b}, name, source->ptx, needs_device_runtime)
               : NULL;
}
