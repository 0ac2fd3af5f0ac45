/* Runs nvcc: a .cu file becomes PTX for each architecture, or an object file with its host code. */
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
void add_build(struct unit *u, struct architecture architecture)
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
        at->is_named_as_ptx |= architecture.ptx_only;
        return;
    }
    memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
    u->builds.count++;
    *at = (struct arch_build){architecture,
                              .name = pool_format(w->pool, "%u%.1s", architecture.number, &suffix),
                              .is_named_as_ptx = architecture.ptx_only};
}

/* A cubin also runs on later GPUs of its major version, so one for each version is enough. */
void choose_builds(struct unit *u, const char *known, uint32_t least)
{
    static const uint32_t current[] = {75, 80, 90, 100, 120};
    struct builder *b = u->builder;
    EACH(architecture, b->architectures)
        if (architecture->number >= least)
            add_build(u, *architecture);
    for (size_t i = 0; b->architectures.count == 0 && i < COUNT_OF(current); i++) {
        uint32_t number = current[i] / 10 == least / 10 ? MAX(current[i], least) : current[i];
        if (number >= least && strstr(known, pool_format(b->pool, "compute_%u\n", number)))
            add_build(u, (struct architecture){.number = number});
    }
}

bool plan_builds(struct unit *u, uint32_t least)
{
    if (!ask_nvcc(u->builder))
        return false;
    choose_builds(u, u->builder->known_architectures, least);
    return true;
}

struct job *nvcc_job(struct unit *u, const char *mode, const char *architecture, const char *input,
                     const char *suffix)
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
    struct cuda_flags flags = read_cuda_flags(b->pool, b->library);
    add_argument_list(job, &flags.others);
    bool is_source = has_suffix(input, ".cu");
    /* Private symbols hold a hash of this path, which would otherwise be the workspace's. */
    if (is_source)
        add_arguments(job, "-Xcudafe=--orig_src_path_name=gkc", "-Xcicc=--orig_src_path_name=gkc",
                      b->links_device_code ? "-rdc=true" : NULL, NULL);
    add_arguments(job, input, NULL);
    set_product(b, job, new_file_name(&b->workspace, "cuda", suffix),
                is_source ? BY_COMPILER : UNTRACKED);
    return job;
}

bool run_builds(struct unit *u)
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
bool relay_builds(struct unit *u)
{
    struct builder *b = u->builder;
    struct arch_build *shown = NULL, *failed = NULL;
    const char *missing = "";
    EACH(build, u->builds) {
        *(build->has_failed ? &failed : &shown) = build;
        if (build->has_failed)
            missing = pool_format(b->pool, "%s%ssm_%s", missing, *missing ? ", " : "", build->name);
    }
    if (failed && (!shown || b->architectures.count > 0))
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

/* A source is read before elaboration and again for the plan, so each result is remembered. */
static struct job *source_job(struct unit *u, const char *mode, const char *architecture,
                              const char *source, const char *addition)
{
    struct builder *b = u->builder;
    const char *suffix = pool_format(b->pool, ".%s", mode + 1);
    struct job *job = nvcc_job(u, mode, architecture, source, suffix);
    job->identity = pool_format(b->pool, "%s %s %s %s %d\n%s", b->library->name, source, mode,
                                architecture, b->links_device_code, addition);
    return job;
}

const struct job *compile_to_read(struct unit *u, const char *addition, enum reading reading,
                                  struct bytes *product)
{
    static const char *const modes[] = {"-ptx", "-cubin", "-E"};
    const struct arch_build *newest = &u->builds.items[u->builds.count - 1];
    while (newest > u->builds.items && newest->has_failed)
        newest--;
    const char *source = write_wrapper(u, addition);
    *product = (struct bytes){0};
    if (!source)
        return NULL;
    struct job *job = source_job(u, modes[reading], newest->name, source, addition);
    /* nvcc does not list what it reads when it only preprocesses. */
    job->is_never_kept = reading == AS_PREPROCESSED;
    job->tracking = job->is_never_kept ? UNTRACKED : job->tracking;
    if (reading == AS_DEBUG_CUBIN)
        add_arguments(job, "-G", "-w", NULL);
    return run_job(job) && (!job->succeeded || read_product(u->builder, job, product)) ? job : NULL;
}

bool try_to_compile(struct unit *u, const char *addition, function_list *found)
{
    struct builder *b = u->builder;
    struct bytes ptx;
    const struct ptx_module *module = compile_to_read(u, addition, AS_PTX, &ptx) && ptx.at
                                          ? parse_ptx(&b->ptx_pool, (const char *)ptx.at)
                                          : NULL;
    if (module)
        read_ptx(b->pool, module, found);
    return module;
}

/* The newest PTX serves later GPUs. The oldest serves any that fall between the cubins. */
bool keeps_ptx(const struct unit *u, const struct arch_build *build)
{
    bool has_older = false, has_newer = false;
    EACH(other, u->builds) {
        has_older |= other < build && !other->has_failed;
        has_newer |= other > build && !other->has_failed;
    }
    return !build->has_failed && (!has_newer || build->is_named_as_ptx ||
                                  (!has_older && u->builder->architectures.count == 0));
}

static bool begin_unit(struct unit *u)
{
    if (!require_nvcc(u->builder, u->file) || !require_readable(u->builder, u->file) ||
        !plan_builds(u, 0))
        return false;
    return u->builds.count > 0 ? make_wrapper(u)
                               : FAIL(u->builder->diagnostics, u->file->location,
                                      "this nvcc builds for no current GPU; name one with --arch");
}

static bool take_ptx(struct unit *u, struct arch_build *build)
{
    struct bytes bytes;
    if (!read_product(u->builder, build->job, &bytes))
        return false;
    remove_wrapper_traces(u, (char *)bytes.at);
    return (build->ptx = parse_ptx_of(u->builder, u->file, (const char *)bytes.at));
}

bool compile_to_ptx(struct unit *u)
{
    if (!begin_unit(u))
        return false;
    /* If the graph calls only functions, no later build will use these. One shows the variables. */
    if (u->builder->only_lists && u->builder->wanted.count == 0) {
        u->builds.items += u->builds.count - 1;
        u->builds.count = 1;
    }
    const char *source = write_wrapper(u, u->addition = instantiations(u, false));
    if (!source)
        return false;
    EACH(build, u->builds)
        build->job = source_job(u, "-ptx", build->name, source, u->addition);
    if (!run_builds(u))
        return false;
    EACH(build, u->builds)
        if (!build->has_failed && !take_ptx(u, build))
            return false;
    return true;
}

static void add_code_flags(const struct unit *u, struct job *job)
{
    struct pool *pool = u->builder->pool;
    EACH(build, u->builds) {
        const char *name = build->name, *flag = pool_format(pool, "-gencode=arch=compute_%s", name);
        if (!build->architecture.ptx_only)
            add_arguments(job, pool_format(pool, "%s,code=sm_%s", flag, name), NULL);
        if (keeps_ptx(u, build))
            add_arguments(job, pool_format(pool, "%s,code=compute_%s", flag, name), NULL);
    }
}

static const char *make_object(struct unit *u, struct job *job)
{
    add_code_flags(u, job);
    if (!run_job(job))
        return NULL;
    job->output = restore_folders(u, job->output);
    return report_job(u->builder, job, u->file->location, u->file->path) ? job->product : NULL;
}

const char *compile_cuda_object(struct builder *b, const struct library_file *file)
{
    struct unit *u = &(struct unit){b, .file = file};
    const char *source =
        begin_unit(u) ? write_wrapper(u, shares_globals(b) ? instantiations(u, true) : "") : NULL;
    if (!source)
        return NULL;
    struct job *job = nvcc_job(u, "-c", NULL, source, ".o");
    add_arguments(job, "-Xcompiler=-O3,-g2,-fPIC", NULL);
    EACH(flag, b->library->flags[CUDA_CODE])
        if (strstr(*flag, "-gsplit-dwarf"))
            add_arguments(job, "-Xcompiler=-gno-split-dwarf", NULL);
    return make_object(u, job);
}

const char *link_cuda_objects(struct builder *b, const struct library_file *file,
                              const string_list *objects)
{
    struct unit *u = &(struct unit){b, .file = file};
    if (!plan_builds(u, 0))
        return NULL;
    struct job *job = nvcc_job(u, "-dlink", NULL, objects->items[0], ".o");
    add_argument_list(job, &(string_list){objects->items + 1, .count = objects->count - 1});
    add_arguments(job, "-Xcompiler=-fPIC", NULL);
    return make_object(u, job);
}
