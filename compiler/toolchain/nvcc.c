/* Runs nvcc: a .cu file becomes PTX for each architecture, and each PTX becomes a cubin. */
#include "compiler/toolchain/nvcc.h"

static bool ask_nvcc(struct builder *b)
{
    if (b->known_architectures)
        return true;
    struct job *job = new_job(&b->workspace, b->nvcc);
    add_arguments(job, "--list-gpu-arch", NULL);
    if (!run_job(job))
        return false;
    b->known_architectures = job->output;
    return job->succeeded ||
           FAIL(b->diagnostics, NULL, "'%s' does not work as nvcc: %.200s", b->nvcc, job->output);
}

/* Builds are kept in ascending order of architecture, with sm_90 after sm_90a. */
static void add_build(struct unit *u, struct architecture architecture)
{
    char suffix = architecture.suffix;
    struct workspace *w = &u->builder->workspace;
    POOL_RESERVE(w->pool, u->builds, 1);
    struct arch_build *at = u->builds.items, *end = at + u->builds.count;
    while (at < end &&
           (at->architecture.number < architecture.number ||
            (at->architecture.number == architecture.number && at->architecture.suffix > suffix)))
        at++;
    if (at < end && at->architecture.number == architecture.number &&
        at->architecture.suffix == suffix) {
        at->architecture.ptx_only &= architecture.ptx_only;
        return;
    }
    memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
    u->builds.count++;
    *at = (struct arch_build){
        architecture, pool_format(w->pool, "%u%.1s", architecture.number, &suffix),
        new_file_name(w, "cuda", ".ptx"), .cubin_file = new_file_name(w, "cuda", ".cubin")};
}

/* A cubin also runs on later GPUs of its major version, so one for each version is enough. */
static void plan_builds(struct unit *u, uint32_t least)
{
    static const uint32_t current[] = {75, 80, 90, 100, 120};
    struct builder *b = u->builder;
    EACH(architecture, b->options->architectures)
        if (architecture->number >= least)
            add_build(u, *architecture);
    for (size_t i = 0; b->options->architectures.count == 0 && i < COUNT_OF(current); i++) {
        uint32_t number = current[i] / 10 == least / 10 ? MAX(current[i], least) : current[i];
        if (number >= least &&
            strstr(b->known_architectures, pool_format(b->pool, "compute_%u\n", number)))
            add_build(u, (struct architecture){.number = number});
    }
}

/* `architecture` is as in "90a", or NULL. */
static struct job *nvcc_job(struct unit *u, const char *mode, const char *architecture,
                            const char *input, const char *output)
{
    struct builder *b = u->builder;
    struct job *job = new_job(&b->workspace, b->nvcc);
    job->is_nvcc = true;
    job->is_own_code = is_own_code(b->library);
    if (job->is_own_code)
        drop_nvcc_math_flags(b->pool, &job->arguments);
    job->tool_words = job->arguments.count;
    add_arguments(job, mode, NULL);
    if (architecture)
        add_arguments(job, "-arch",
                      pool_format(b->pool, "%s_%s", strcmp(mode, "-ptx") == 0 ? "compute" : "sm",
                                  architecture),
                      NULL);
    add_arguments(job, "-Wno-deprecated-gpu-targets", "-I", CALL_HEADER_FOLDER, NULL);
    for (size_t i = 1; i < u->links.count; i++)
        add_arguments(job, "-I", u->links.items[i], NULL);
    add_argument_list(job, &b->library->flags[CUDA_CODE]);
    add_arguments(job, input, NULL);
    set_product(b, job, output, has_suffix(input, ".cu") ? BY_COMPILER : UNTRACKED);
    return job;
}

/* Runs the new job of each build that has one. */
static bool run_builds(struct unit *u)
{
    job_list jobs = {0};
    EACH(build, u->builds)
        if (build->job && !build->job->output) {
            build->job->shares_dry_run = true;
            POOL_PUSH(u->builder->pool, jobs, build->job);
        }
    if (!run_jobs(&jobs))
        return false;
    EACH(build, u->builds)
        build->has_failed = build->job && !build->job->succeeded;
    return true;
}

/* Code may need features that older GPUs lack. A failure for those is only a warning, unless --arch
 * asked for them. */
static bool relay_builds(struct unit *u)
{
    struct builder *b = u->builder;
    struct arch_build *shown = NULL, *failed = NULL;
    const char *missing = "";
    EACH(build, u->builds) {
        *(build->has_failed ? &failed : &shown) = build;
        if (build->has_failed)
            missing = pool_format(b->pool, "%s%ssm_%s", missing, *missing ? ", " : "", build->name);
    }
    if (failed && (!shown || b->options->architectures.count > 0))
        shown = failed;
    else if (failed)
        report_warning(b->diagnostics, u->file->location,
                       "%s does not build for %s, so the plan has no code for such "
                       "GPUs; '--arch sm_%s' shows why",
                       u->file->path, missing, failed->name);
    if (!shown || !shown->job)
        return true;
    const char *earlier = shown->ptx_messages ? shown->ptx_messages : "";
    shown->job->output =
        restore_folders(u, pool_format(b->pool, "%s%s", earlier, shown->job->output));
    return report_job(b, shown->job, u->file->location, u->file->path);
}

/* Adds the prepared copies and assembles. Where ptxas refuses the copies, it tries again
 * without. */
static bool assemble(struct unit *u)
{
    struct builder *b = u->builder;
    EACH(build, u->builds) {
        if (build->has_failed)
            continue;
        build->prepared = prepare_library(b, build->ptx, build->architecture.number);
        const char *text = build->prepared.text,
                   *input = text ? new_file_name(&b->workspace, "cuda", ".ptx") : build->ptx_file;
        if (text && !write_in_workspace(&b->workspace, input, text))
            return false;
        if (build->architecture.ptx_only)
            continue;
        build->ptx_messages = build->job ? build->job->output : NULL;
        build->job = nvcc_job(u, "-cubin", build->name, input, build->cubin_file);
    }
    if (!run_builds(u))
        return false;
    EACH(build, u->builds)
        if (build->prepared.text && build->has_failed) {
            build->prepared = (struct preparation){0};
            build->job = nvcc_job(u, "-cubin", build->name, build->ptx_file, build->cubin_file);
            u->refused_copies = true;
        }
    return run_builds(u);
}

static bool add_cubins(struct unit *u)
{
    struct builder *b = u->builder;
    if (!assemble(u) || !relay_builds(u))
        return false;
    EACH(build, u->builds) {
        struct bytes cubin;
        if (build->has_failed || build->architecture.ptx_only)
            continue;
        struct artifact *artifact =
            read_product(b, build->job, &cubin) ? add_binary(b, u->file, GKP_CUBIN, cubin) : NULL;
        if (!artifact)
            return false;
        artifact->image.exact = build->architecture.suffix == 'a';
        artifact->is_assembled = true;
        artifact->image.source.architecture = build->architecture;
        EACH(function, artifact->functions)
            function->build.suffix = build->architecture.suffix;
        set_ptx(artifact, build->ptx, build->prepared);
    }
    return true;
}

static bool wants_cubins(const struct code_options *options)
{
    EACH(architecture, options->architectures)
        if (!architecture->ptx_only)
            return true;
    return options->architectures.count == 0;
}

bool assemble_ptx(struct builder *b, const struct library_file *file, const struct ptx_module *ptx,
                  bool *takes_copies)
{
    struct unit u = {b, .file = file};
    struct architecture target = {ptx->target, ptx->suffix, false};
    if (!target.suffix && !wants_cubins(b->options))
        return true;
    if (!ask_nvcc(b))
        return false;
    if (target.suffix)
        add_build(&u, target);
    else
        plan_builds(&u, target.number);
    const char *name = new_file_name(&b->workspace, "cuda", ".ptx");
    EACH(build, u.builds) {
        build->ptx_file = name;
        build->ptx = ptx;
    }
    bool ok = write_in_workspace(&b->workspace, name, ptx->text) && add_cubins(&u);
    *takes_copies = !u.refused_copies;
    return ok;
}

struct job *assembly_job(struct builder *b, const struct image_source *source)
{
    struct workspace *w = &b->workspace;
    struct library_file file = {NULL, b->library->location};
    const char *input = new_file_name(w, "cuda", ".ptx"),
               *name = pool_format(b->pool, "%u%.1s", source->architecture.number,
                                   &source->architecture.suffix);
    if (!require_nvcc(b, &file) || !write_in_workspace(w, input, source->ptx))
        return NULL;
    return nvcc_job(&(struct unit){.builder = b}, "-cubin", name, input,
                    new_file_name(w, "cuda", ".cubin"));
}

const struct job *compile_to_read(struct unit *u, const char *source, bool is_debug_cubin,
                                  struct bytes *product)
{
    struct builder *b = u->builder;
    const struct arch_build *newest = &u->builds.items[u->builds.count - 1];
    while (newest > u->builds.items && newest->has_failed)
        newest--;
    struct job *job =
        nvcc_job(u, is_debug_cubin ? "-cubin" : "-ptx", newest->name, source,
                 new_file_name(&b->workspace, "trial", is_debug_cubin ? ".cubin" : ".ptx"));
    if (is_debug_cubin)
        add_arguments(job, "-G", "-w", NULL);
    *product = (struct bytes){0};
    return run_job(job) && (!job->succeeded || read_product(b, job, product)) ? job : NULL;
}

bool try_to_compile(struct unit *u, const char *addition, function_list *found)
{
    struct builder *b = u->builder;
    const char *source = write_wrapper(u, addition);
    struct bytes ptx;
    const struct ptx_module *module = source && compile_to_read(u, source, false, &ptx) && ptx.at
                                          ? parse_ptx(&b->ptx_pool, (const char *)ptx.at)
                                          : NULL;
    if (module)
        read_ptx(b->pool, module, found);
    return module;
}

/* The newest PTX serves later GPUs. The oldest serves any that fall between the cubins. */
static bool keeps_ptx(const struct unit *u, const struct arch_build *build)
{
    bool has_older = false, has_newer = false;
    EACH(other, u->builds) {
        has_older |= other < build && !other->has_failed;
        has_newer |= other > build && !other->has_failed;
    }
    return !build->has_failed && (!has_newer || build->architecture.ptx_only ||
                                  (!has_older && u->builder->options->architectures.count == 0));
}

static bool begin_unit(struct unit *u)
{
    if (!ask_nvcc(u->builder))
        return false;
    plan_builds(u, 0);
    return u->builds.count > 0 ? make_wrapper(u)
                               : FAIL(u->builder->diagnostics, u->file->location,
                                      "this nvcc builds for no current GPU; name one with --arch");
}

static bool take_ptx(struct unit *u, struct arch_build *build)
{
    struct builder *b = u->builder;
    struct bytes bytes;
    if (!read_product(b, build->job, &bytes))
        return false;
    char *text = (char *)bytes.at;
    remove_wrapper_traces(b, text);
    build->ptx = parse_ptx_of(b, u->file, text);
    return build->ptx && write_in_workspace(&b->workspace, build->ptx_file, text);
}

bool compile_cuda_source(struct builder *b, const struct library_file *file)
{
    struct unit u = {b, .file = file};
    size_t first = b->artifacts.count;
    const char *source = begin_unit(&u) ? write_wrapper(&u, instantiations(&u)) : NULL;
    if (!source)
        return false;
    EACH(build, u.builds)
        build->job = nvcc_job(&u, "-ptx", build->name, source, build->ptx_file);
    if (!run_builds(&u))
        return false;
    EACH(build, u.builds)
        if (!build->has_failed && !take_ptx(&u, build))
            return false;
    if (!add_cubins(&u))
        return false;
    EACH(build, u.builds)
        if (keeps_ptx(&u, build))
            set_ptx(add_ptx(b, file, build->ptx), build->ptx, build->prepared);
    return b->library->is_generated || recover_types(&u, source, first);
}

bool compile_cuda_object(struct builder *b, const struct library_file *file, const char *object)
{
    struct unit *u = &(struct unit){b, .file = file};
    const char *source = require_nvcc(b, file) && begin_unit(u) ? write_wrapper(u, "") : NULL;
    if (!source)
        return false;
    struct job *job = nvcc_job(u, "-c", NULL, source, object);
    /* Objects are linked together, so the wrapper's function needs another name in each. */
    add_arguments(
        job, "-Xcompiler=-O3,-g2,-fPIC",
        pool_format(b->pool, "-Dgkc_unit=%s", new_file_name(&b->workspace, "gkc_unit", "")), NULL);
    EACH(flag, b->library->flags[CUDA_CODE])
        if (strstr(*flag, "-gsplit-dwarf"))
            add_arguments(job, "-Xcompiler=-gno-split-dwarf", NULL);
    /* Private symbols hold a hash of this path. */
    add_arguments(job, "-Xcudafe=--orig_src_path_name=gkc", "-Xcicc=--orig_src_path_name=gkc",
                  NULL);
    EACH(build, u->builds) {
        const char *name = build->name,
                   *flag = pool_format(b->pool, "-gencode=arch=compute_%s", name);
        if (!build->architecture.ptx_only)
            add_arguments(job, pool_format(b->pool, "%s,code=sm_%s", flag, name), NULL);
        if (keeps_ptx(u, build))
            add_arguments(job, pool_format(b->pool, "%s,code=compute_%s", flag, name), NULL);
    }
    if (!run_job(job))
        return false;
    job->output = restore_folders(u, job->output);
    return report_job(b, job, u->file->location, u->file->path);
}
