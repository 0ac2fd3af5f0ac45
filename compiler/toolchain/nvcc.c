/* Runs nvcc: a .cu file becomes PTX for each architecture, and each PTX becomes a cubin. */
#include "compiler/toolchain/nvcc.h"

static bool ask_nvcc(struct builder *b)
{
    if (b->known_architectures)
        return true;
    struct job job = new_job(&b->workspace, b->nvcc);
    add_arguments(&job, "--list-gpu-arch", NULL);
    if (!run_jobs(&b->workspace, &job, 1))
        return false;
    b->known_architectures = job.output;
    return job.succeeded ||
           FAIL(b->diagnostics, NULL, "'%s' does not work as nvcc: %.200s", b->nvcc, job.output);
}

/* Builds are kept in ascending order of architecture, with sm_90 after sm_90a. */
static void add_build(struct unit *u, struct architecture architecture)
{
    char suffix = architecture.suffix;
    struct workspace *w = &u->builder->workspace;
    struct arch_build *at = u->builds, *end = at + u->count;
    while (at < end &&
           (at->architecture.number < architecture.number ||
            (at->architecture.number == architecture.number && at->architecture.suffix > suffix)))
        at++;
    if (at < end && at->architecture.number == architecture.number &&
        at->architecture.suffix == suffix) {
        at->architecture.ptx_only &= architecture.ptx_only;
        return;
    }
    if (u->count == MAX_BUILDS)
        return;
    memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
    u->count++;
    *at = (struct arch_build){
        architecture, pool_format(w->pool, "%u%.1s", architecture.number, &suffix),
        new_file_name(w, "cuda", ".ptx"), .cubin_file = new_file_name(w, "cuda", ".cubin"),
        .job.succeeded = true};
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
static struct job nvcc_job(struct unit *u, const char *mode, const char *architecture,
                           const char *input, const char *output)
{
    struct builder *b = u->builder;
    struct job job = new_job(&b->workspace, b->nvcc);
    job.is_nvcc = true;
    job.is_own_code = is_own_code(b->library);
    if (job.is_own_code)
        drop_nvcc_math_flags(b->pool, &job.arguments);
    job.tool_words = job.arguments.count;
    add_arguments(&job, mode, NULL);
    if (architecture)
        add_arguments(&job, "-arch",
                      pool_format(b->pool, "%s_%s", strcmp(mode, "-ptx") == 0 ? "compute" : "sm",
                                  architecture),
                      NULL);
    add_arguments(&job, "-Wno-deprecated-gpu-targets", "-I", CALL_HEADER_FOLDER, NULL);
    for (size_t i = 1; i < u->links.count; i++)
        add_arguments(&job, "-I", u->links.items[i], NULL);
    APPEND(job.arguments, b->library->flags[CUDA_CODE].items, b->library->flags[CUDA_CODE].count);
    add_arguments(&job, input, NULL);
    set_product(b, &job, output, has_suffix(input, ".cu") ? BY_COMPILER : UNTRACKED);
    return job;
}

/* For each build that has not failed, compiles `source` to PTX, or if that is NULL assembles the
 * PTX. */
static bool run_builds(struct unit *u, const char *source)
{
    struct pool *pool = u->builder->pool;
    struct job jobs[MAX_BUILDS];
    struct arch_build *started[MAX_BUILDS];
    size_t count = 0;
    for (struct arch_build *build = u->builds; build < u->builds + u->count; build++) {
        if (!build->job.succeeded ||
            (!source && (build->architecture.ptx_only || build->is_assembled)))
            continue;
        started[count] = build;
        jobs[count++] =
            source ? nvcc_job(u, "-ptx", build->name, source, build->ptx_file)
                   : nvcc_job(u, "-cubin", build->name, build->ptx_file, build->cubin_file);
        jobs[count - 1].is_like_first = count > 1;
    }
    if (!run_jobs(&u->builder->workspace, jobs, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        const char *earlier = started[i]->job.output ? started[i]->job.output : "";
        started[i]->job = jobs[i];
        started[i]->job.output = pool_format(pool, "%s%s", earlier, jobs[i].output);
    }
    return true;
}

/* Code may need features that older GPUs lack. A failure for those is only a warning, unless --arch
 * asked for them. */
static bool relay_builds(struct unit *u)
{
    struct builder *b = u->builder;
    struct arch_build *shown = NULL, *failed = NULL;
    const char *missing = "";
    for (struct arch_build *build = u->builds; build < u->builds + u->count; build++) {
        *(build->job.succeeded ? &shown : &failed) = build;
        if (!build->job.succeeded)
            missing = pool_format(b->pool, "%s%ssm_%s", missing, *missing ? ", " : "", build->name);
    }
    if (failed && (!shown || b->options->architectures.count > 0))
        shown = failed;
    else if (failed)
        report_warning(b->diagnostics, u->file->location,
                       "%s does not build for %s, so the plan has no code for such "
                       "GPUs; '--arch sm_%s' shows why",
                       u->file->path, missing, failed->name);
    if (!shown || !shown->job.output)
        return true;
    shown->job.output = restore_folders(u, shown->job.output);
    return report_job(b, &shown->job, u->file->location, u->file->path);
}

/* Adds the prepared copies and assembles. Where ptxas refuses the copies, it tries again
 * without. */
static bool assemble(struct unit *u)
{
    struct builder *b = u->builder;
    struct arch_build plain[MAX_BUILDS];
    memcpy(plain, u->builds, sizeof plain);
    for (struct arch_build *build = u->builds; build < u->builds + u->count; build++) {
        if (build->job.succeeded)
            build->prepared = prepare_library(b, build->ptx, build->architecture.number);
        const char *text = build->prepared.text;
        if (!text)
            continue;
        build->ptx_file = new_file_name(&b->workspace, "cuda", ".ptx");
        if (!write_in_workspace(&b->workspace, build->ptx_file, text))
            return false;
    }
    if (!run_builds(u, NULL))
        return false;
    for (size_t i = 0; i < u->count; i++) {
        u->builds[i].is_assembled = true;
        if (u->builds[i].prepared.text && !u->builds[i].job.succeeded) {
            u->builds[i] = plain[i];
            u->refused_copies = true;
        }
    }
    return run_builds(u, NULL);
}

static bool add_cubins(struct unit *u)
{
    struct builder *b = u->builder;
    if (!assemble(u) || !relay_builds(u))
        return false;
    for (struct arch_build *build = u->builds; build < u->builds + u->count; build++) {
        struct bytes cubin;
        if (!build->job.succeeded || build->architecture.ptx_only)
            continue;
        struct artifact *artifact =
            read_product(b, &build->job, &cubin) ? add_binary(b, u->file, GKP_CUBIN, cubin) : NULL;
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
    struct unit u = {b, file, .count = 0};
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
    for (size_t i = 0; i < u.count; i++) {
        u.builds[i].ptx_file = name;
        u.builds[i].ptx = ptx;
    }
    bool ok = write_in_workspace(&b->workspace, name, ptx->text) && add_cubins(&u);
    *takes_copies = !u.refused_copies;
    return ok;
}

bool start_assembly(struct builder *b, const struct image *image, struct job *job)
{
    const struct image_source *source = &image->source;
    struct workspace *w = &b->workspace;
    struct library_file file = {NULL, b->library->location};
    const char *input = new_file_name(w, "cuda", ".ptx");
    b->nvcc = find_nvcc(b->pool);
    if (!require_nvcc(b, &file) || !write_in_workspace(w, input, source->ptx))
        return false;
    *job = nvcc_job(
        &(struct unit){.builder = b}, "-cubin",
        pool_format(b->pool, "%u%.1s", source->architecture.number, &source->architecture.suffix),
        input, new_file_name(w, "cuda", ".cubin"));
    return true;
}

bool compile_to_read(struct unit *u, const char *source, bool is_debug_cubin, struct job *job,
                     struct bytes *product)
{
    struct builder *b = u->builder;
    const struct arch_build *newest = &u->builds[u->count - 1];
    while (newest > u->builds && !newest->job.succeeded)
        newest--;
    *job = nvcc_job(u, is_debug_cubin ? "-cubin" : "-ptx", newest->name, source,
                    new_file_name(&b->workspace, "trial", is_debug_cubin ? ".cubin" : ".ptx"));
    if (is_debug_cubin)
        add_arguments(job, "-G", "-w", NULL);
    *product = (struct bytes){0};
    return run_jobs(&b->workspace, job, 1) && (!job->succeeded || read_product(b, job, product));
}

bool try_to_compile(struct unit *u, const char *addition, function_list *found)
{
    struct builder *b = u->builder;
    const char *source = write_wrapper(u, addition);
    struct job job;
    struct bytes ptx;
    const struct ptx_module *module =
        source && compile_to_read(u, source, false, &job, &ptx) && ptx.at
            ? parse_ptx(&b->ptx_pool, (const char *)ptx.at)
            : NULL;
    if (module && found)
        read_ptx(b->pool, module, found);
    return module;
}

/* The newest PTX serves later GPUs. The oldest serves any that fall between the cubins. */
static bool keeps_ptx(const struct unit *u, const struct arch_build *build)
{
    bool has_older = false, has_newer = false;
    for (const struct arch_build *other = u->builds; other < u->builds + u->count; other++) {
        has_older |= other < build && other->job.succeeded;
        has_newer |= other > build && other->job.succeeded;
    }
    return build->job.succeeded && (!has_newer || build->architecture.ptx_only ||
                                    (!has_older && u->builder->options->architectures.count == 0));
}

static bool begin_unit(struct unit *u)
{
    if (!ask_nvcc(u->builder))
        return false;
    plan_builds(u, 0);
    return u->count > 0 ? make_wrapper(u)
                        : FAIL(u->builder->diagnostics, u->file->location,
                               "this nvcc builds for no current GPU; name one with --arch");
}

static bool take_ptx(struct unit *u, struct arch_build *build)
{
    struct builder *b = u->builder;
    struct bytes bytes;
    if (!read_product(b, &build->job, &bytes))
        return false;
    char *text = (char *)bytes.at;
    remove_wrapper_traces(b, text);
    build->ptx = parse_ptx_of(b, u->file, text);
    return build->ptx && write_in_workspace(&b->workspace, build->ptx_file, text);
}

bool compile_cuda_source(struct builder *b, const struct library_file *file)
{
    struct unit u = {b, file, .count = 0};
    size_t first = b->artifacts.count;
    const char *source = begin_unit(&u) ? write_wrapper(&u, instantiations(&u)) : NULL;
    if (!source || !run_builds(&u, source))
        return false;
    for (struct arch_build *build = u.builds; build < u.builds + u.count; build++)
        if (build->job.succeeded && !take_ptx(&u, build))
            return false;
    if (!add_cubins(&u))
        return false;
    for (const struct arch_build *build = u.builds; build < u.builds + u.count; build++)
        if (keeps_ptx(&u, build))
            set_ptx(add_ptx(b, file, build->ptx), build->ptx, build->prepared);
    return b->library->is_generated || recover_types(&u, source, first);
}

static bool compile_object(struct unit *u, const char *object)
{
    struct builder *b = u->builder;
    const char *source = write_wrapper(u, "");
    if (!source)
        return false;
    struct job job = nvcc_job(u, "-c", NULL, source, object);
    /* Objects are linked together, so the wrapper's function needs another name in each. */
    add_arguments(
        &job, "-Xcompiler=-O3,-g2,-fPIC",
        pool_format(b->pool, "-Dgkc_unit=%s", new_file_name(&b->workspace, "gkc_unit", "")), NULL);
    EACH(flag, b->library->flags[CUDA_CODE])
        if (strstr(*flag, "-gsplit-dwarf"))
            add_arguments(&job, "-Xcompiler=-gno-split-dwarf", NULL);
    /* Private symbols hold a hash of this path. */
    add_arguments(&job, "-Xcudafe=--orig_src_path_name=gkc", "-Xcicc=--orig_src_path_name=gkc",
                  NULL);
    for (const struct arch_build *build = u->builds; build < u->builds + u->count; build++) {
        const char *name = build->name,
                   *flag = pool_format(b->pool, "-gencode=arch=compute_%s", name);
        if (!build->architecture.ptx_only)
            PUSH(job.arguments, pool_format(b->pool, "%s,code=sm_%s", flag, name));
        if (keeps_ptx(u, build))
            PUSH(job.arguments, pool_format(b->pool, "%s,code=compute_%s", flag, name));
    }
    if (!run_jobs(&b->workspace, &job, 1))
        return false;
    job.output = restore_folders(u, job.output);
    return report_job(b, &job, u->file->location, u->file->path);
}

bool compile_cuda_object(struct builder *b, const struct library_file *file, const char *object)
{
    struct unit u = {b, file, .count = 0};
    return require_nvcc(b, file) && begin_unit(&u) && compile_object(&u, object);
}
