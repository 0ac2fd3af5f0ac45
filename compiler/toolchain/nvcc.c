/* Builds CUDA source with nvcc: to PTX for each architecture, and each PTX to a cubin.
 *
 * nvcc passes its arguments through a shell, so it is given no text of the user's: it compiles a
 * generated file that defines the macros and includes the source through a link. The same file
 * instantiates the templates that kernels name. */
#include <errno.h>
#include <unistd.h>

#include "compiler/toolchain/builder.h"

enum { MAX_BUILDS = 32 };

/* One architecture's PTX and cubin. */
struct build {
    struct architecture architecture;
    const char *name; /* 90a */
    const char *ptx_file, *cubin_file;
    struct bytes ptx;
    struct preparation prepared;
    bool is_assembled;
    struct job job; /* its last */
};

struct unit {
    struct builder *builder;
    const struct library_file *file;
    const char *prelude;
    string_list links, folders; /* the first is the source's own */
    struct build builds[MAX_BUILDS];
    size_t count;
    bool refused_copies;
};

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

/* They are kept in ascending order, with a general one after any that is specialised. */
static void add_build(struct unit *u, struct architecture architecture)
{
    char suffix = architecture.suffix;
    struct workspace *w = &u->builder->workspace;
    struct build *at = u->builds, *end = at + u->count;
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
    *at = (struct build){architecture, pool_format(w->pool, "%u%.1s", architecture.number, &suffix),
                         new_file_name(w, "cuda", ".ptx"),
                         .cubin_file = new_file_name(w, "cuda", ".cubin"), .job.succeeded = true};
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

/* `architecture` may be NULL. */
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
    add_arguments(&job, mode, architecture ? "-arch" : NULL, architecture, NULL);
    add_arguments(&job, "-Wno-deprecated-gpu-targets", "-I", CALL_HEADER_FOLDER, NULL);
    for (size_t i = 1; i < u->links.count; i++)
        add_arguments(&job, "-I", u->links.items[i], NULL);
    APPEND(job.arguments, b->library->flags[CUDA_CODE].items, b->library->flags[CUDA_CODE].count);
    add_arguments(&job, input, NULL);
    name_product(b, &job, output, has_suffix(input, ".cu") ? BY_COMPILER : UNTRACKED);
    return job;
}

/* Compiles `source` to PTX, or without it assembles the PTX, for each build that is still alive. */
static bool run_builds(struct unit *u, const char *source)
{
    struct pool *pool = u->builder->pool;
    struct job jobs[MAX_BUILDS];
    struct build *started[MAX_BUILDS];
    size_t count = 0;
    for (struct build *build = u->builds; build < u->builds + u->count; build++) {
        if (!build->job.succeeded ||
            (!source && (build->architecture.ptx_only || build->is_assembled)))
            continue;
        started[count] = build;
        jobs[count++] = source ? nvcc_job(u, "-ptx", pool_format(pool, "compute_%s", build->name),
                                          source, build->ptx_file)
                               : nvcc_job(u, "-cubin", pool_format(pool, "sm_%s", build->name),
                                          build->ptx_file, build->cubin_file);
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

/* Messages name files by the links; the user knows them by their folders. */
static const char *restore_folders(const struct unit *u, const char *text)
{
    struct pool *pool = u->builder->pool;
    for (size_t i = 0; i < u->links.count; i++)
        text = replace_all(pool, text, pool_format(pool, "%s/", u->links.items[i]),
                           u->folders.items[i]);
    return text;
}

/* Code may need features that older GPUs lack. Unless --arch asked for those, it does without. */
static bool relay_builds(struct unit *u)
{
    struct builder *b = u->builder;
    struct build *shown = NULL, *failed = NULL;
    const char *missing = "";
    for (struct build *build = u->builds; build < u->builds + u->count; build++) {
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
    return relay_job(b, &shown->job, u->file->location, u->file->path);
}

/* Prepared copies must not cost a kernel its build: where that fails, it is tried without them. */
static bool assemble(struct unit *u)
{
    struct builder *b = u->builder;
    struct build plain[MAX_BUILDS];
    memcpy(plain, u->builds, sizeof plain);
    for (struct build *build = u->builds; build < u->builds + u->count; build++) {
        if (build->job.succeeded)
            build->prepared = prepare_library(b, build->ptx, build->architecture.number);
        const char *text = build->prepared.text;
        if (!text)
            continue;
        build->ptx_file = new_file_name(&b->workspace, "cuda", ".ptx");
        if (!write_file(b->diagnostics, workspace_path(&b->workspace, build->ptx_file), text,
                        strlen(text)))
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
    for (struct build *build = u->builds; build < u->builds + u->count; build++) {
        struct bytes cubin;
        if (!build->job.succeeded || build->architecture.ptx_only)
            continue;
        if (!read_file(b->pool, b->diagnostics, NULL,
                       workspace_path(&b->workspace, build->cubin_file), &cubin) ||
            !add_cuda_candidate(b, u->file, GKP_CUBIN, cubin))
            return false;
        struct candidate *candidate = &b->candidates.items[b->candidates.count - 1];
        candidate->image.exact = build->architecture.suffix == 'a';
        candidate->ptx = (const char *)build->ptx.at;
        candidate->is_assembled = true;
        candidate->image.source.architecture = build->architecture;
        EACH(function, candidate->functions)
            function->build.suffix = build->architecture.suffix;
        give_copies(candidate, build->prepared);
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

bool assemble_ptx(struct builder *b, const struct library_file *file, struct bytes ptx,
                  bool *takes_copies)
{
    struct unit u = {b, file, .count = 0};
    struct architecture target = {0};
    target.number = ptx_target((const char *)ptx.at, &target.suffix);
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
    bool ok = write_file(b->diagnostics, workspace_path(&b->workspace, name), ptx.at, ptx.size) &&
              add_cubins(&u);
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
    if (!require_nvcc(b, &file) ||
        !write_file(b->diagnostics, workspace_path(w, input), source->ptx, strlen(source->ptx)))
        return false;
    *job = nvcc_job(&(struct unit){.builder = b}, "-cubin",
                    pool_format(b->pool, "sm_%u%.1s", source->architecture.number,
                                &source->architecture.suffix),
                    input, new_file_name(w, "cuda", ".cubin"));
    return true;
}

static bool link_folder(struct unit *u, const char *folder)
{
    struct builder *b = u->builder;
    const char *link = new_file_name(&b->workspace, "gkc_folder", "");
    PUSH(u->links, link);
    PUSH(u->folders,
         pool_format(b->pool, "%s%s", folder, *folder && !has_suffix(folder, "/") ? "/" : ""));
    return symlink(absolute_path(b->pool, folder), workspace_path(&b->workspace, link)) == 0 ||
           FAIL(b->diagnostics, NULL, "cannot make a link in %s: %s", b->workspace.folder,
                strerror(errno));
}

static bool write_prelude(struct unit *u)
{
    struct builder *b = u->builder;
    const char *name = base_name(u->file->path);
    if (strchr(name, '"'))
        return FAIL(b->diagnostics, u->file->location,
                    "C++ cannot include a file with a quote in its name");
    bool ok = link_folder(u, path_beside(b->pool, u->file->path, ""));
    EACH(folder, b->library->includes)
        ok = ok && link_folder(u, *folder);
    /* nvcc names a file's private symbols after its first public one, or else at random. */
    u->prelude = "void gkc_unit() {}\n";
    EACH(define, b->library->defines) {
        const char *equals = strchrnul(*define, '=');
        u->prelude = pool_format(b->pool, "%s#define %.*s %s\n\n", u->prelude,
                                 (int)(equals - *define), *define, *equals ? equals + 1 : "1");
    }
    u->prelude =
        pool_format(b->pool, "%s#include \"%s/%s\"\n", u->prelude, u->links.items[0], name);
    return ok;
}

static const char *write_source(struct unit *u, const char *addition)
{
    struct builder *b = u->builder;
    const char *name = new_file_name(&b->workspace, "gkc_unit", ".cu");
    const char *text = pool_format(b->pool, "%s%s", u->prelude, addition);
    return write_file(b->diagnostics, workspace_path(&b->workspace, name), text, strlen(text))
               ? name
               : NULL;
}

static const struct build *newest_build(const struct unit *u)
{
    size_t newest = u->count - 1;
    while (newest > 0 && !u->builds[newest].job.succeeded)
        newest--;
    return &u->builds[newest];
}

/* What nvcc makes of the source with `addition`, for the newest architecture; NULL if it fails. */
static const char *try_nvcc(struct unit *u, const char *mode, const char *addition)
{
    struct builder *b = u->builder;
    const char *source = write_source(u, addition),
               *output = new_file_name(&b->workspace, "trial", ".ptx");
    if (!source)
        return NULL;
    struct job job = nvcc_job(u, mode, pool_format(b->pool, "compute_%s", newest_build(u)->name),
                              source, output);
    if (strcmp(mode, "-E") == 0)
        job.product = NULL; /* the cache would have to preprocess it too */
    struct bytes ptx;
    bool built =
        run_jobs(&b->workspace, &job, 1) && job.succeeded &&
        read_file(b->pool, b->diagnostics, NULL, workspace_path(&b->workspace, output), &ptx);
    return built ? (const char *)ptx.at : NULL;
}

/* Whether the source defines the C function that stands for an instance. `*ptx` keeps the trial. */
static bool has_preferred(struct unit *u, const struct kernel *kernel, const char **ptx)
{
    const char *preferred = preferred_symbol(kernel, CUDA_CODE);
    if (!preferred)
        return false;
    if (!*ptx && !(*ptx = try_nvcc(u, "-ptx", "")))
        *ptx = "";
    function_list functions = {0};
    bool found = false;
    read_ptx(u->builder->pool, *ptx, &functions);
    EACH(function, functions)
        found |= may_name(u->builder->pool, function, preferred);
    free(functions.items);
    return found;
}

/* Taking a template's address instantiates it, and the PTX then says under which symbol. */
static const char *instantiations(struct unit *u)
{
    struct builder *b = u->builder;
    const char *all = "", *bare_ptx = NULL;
    EACH(kernel, b->kernels) {
        const char *symbol = wanted_symbol(*kernel, CUDA_CODE);
        if ((*kernel)->is_function || !strchr(symbol, '<') || has_preferred(u, *kernel, &bare_ptx))
            continue;
        const char *line =
            pool_format(b->pool, "extern \"C\" { __device__ void *gkc_symbol_%td = (void *)%s; }\n",
                        kernel - b->kernels.items, symbol);
        /* With several files, only a trial shows which has the template. */
        if (b->library->files[CUDA_CODE].count == 1 || try_nvcc(u, "-ptx", line))
            all = pool_format(b->pool, "%s%s", all, line);
    }
    return all;
}

/* NULL if a name is not found. Given the preprocessed source, it looks in namespaces too. */
static const char *compile_type_probes(struct unit *u, const string_list *symbols,
                                       const char *source)
{
    struct pool *pool = u->builder->pool;
    const char *addition = "template <int, class> __global__ void gkc_type() {}\n";
    for (size_t i = 0; i < symbols->count; i++)
        addition = pool_format(
            pool, "%svoid *gkc_type_%zu = (void *)gkc_type<%zu, decltype(%s)>;\n", addition, i, i,
            source ? qualify_function(pool, source, symbols->items[i]) : symbols->items[i]);
    return try_nvcc(u, "-ptx", addition);
}

/* The symbol of an extern "C" kernel has no types. A template that is given the kernel's type
 * has them in its own symbol, and is compiled only to be read. */
static void recover_types(struct unit *u, size_t first_candidate)
{
    struct builder *b = u->builder;
    const function_list *listed = &b->candidates.items[b->candidates.count - 1].functions;
    string_list symbols = {0};
    EACH(function, *listed)
        if (b->reads_all && function->name == function->symbol)
            PUSH(symbols, function->symbol);
    EACH(kernel, b->kernels) {
        const char *preferred = preferred_symbol(*kernel, CUDA_CODE);
        EACH(function, *listed)
            if (function->name == function->symbol &&
                may_name(b->pool, function,
                         preferred ? preferred : wanted_symbol(*kernel, CUDA_CODE)))
                PUSH(symbols, function->symbol);
    }
    const char *ptx = symbols.count ? compile_type_probes(u, &symbols, NULL) : NULL;
    const char *source = symbols.count && !ptx ? try_nvcc(u, "-E", "") : NULL;
    ptx = source ? compile_type_probes(u, &symbols, source) : ptx;
    function_list probes = {0};
    if (ptx)
        read_ptx(b->pool, ptx, &probes);
    EACH(probe, probes) {
        static const char marker[] = "gkc_type<";
        if (strncmp(probe->name, marker, sizeof marker - 1) != 0 || !has_suffix(probe->name, ")>"))
            continue;
        size_t number = strtoul(probe->name + sizeof marker - 1, NULL, 10);
        for (size_t i = first_candidate; number < symbols.count && i < b->candidates.count; i++)
            EACH(function, b->candidates.items[i].functions)
                if (strcmp(function->symbol, symbols.items[number]) == 0)
                    apply_parameter_list(b->pool, function, probe->name,
                                         probe->name + strlen(probe->name) - 1);
    }
    free(probes.items);
    free(symbols.items);
}

static bool points_to_unknown_struct(const struct function *function)
{
    bool does = false;
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        const struct real_parameter *p = &function->parameters[i];
        does |= p->passing == PASSED_BY_POINTER && p->element_class == REAL_UNKNOWN &&
                !p->contradicted && p->text && !HAS_ANY_PREFIX(p->text, "void*", "void ");
    }
    return does;
}

static void take_members(struct builder *b, const struct function *described,
                         size_t first_candidate)
{
    char *symbol = pool_format(b->pool, "%s", described->symbol);
    blank_path_hashes(symbol);
    for (size_t i = first_candidate; i < b->candidates.count; i++)
        EACH(function, b->candidates.items[i].functions) {
            if (strcmp(function->symbol, symbol) != 0 ||
                function->parameter_count != described->parameter_count)
                continue;
            for (uint32_t k = 0; k < function->parameter_count; k++)
                function->parameters[k].contradicted |= described->parameters[k].contradicted;
        }
}

/* A symbol has only the name of a struct. A debug build, made only to be read, has its members. */
static bool recover_members(struct unit *u, const char *source, size_t first_candidate)
{
    struct builder *b = u->builder;
    bool is_needed = false;
    EACH(function, b->candidates.items[b->candidates.count - 1].functions)
        is_needed |= points_to_unknown_struct(function) && is_called(b, function);
    if (!is_needed)
        return true;
    const char *output = new_file_name(&b->workspace, "trial", ".cubin");
    struct job job =
        nvcc_job(u, "-cubin", pool_format(b->pool, "sm_%s", newest_build(u)->name), source, output);
    add_arguments(&job, "-G", "-w", NULL);
    struct bytes cubin;
    if (!run_jobs(&b->workspace, &job, 1))
        return false;
    if (!job.succeeded) {
        fputs(restore_folders(u, job.output), b->diagnostics->stream);
        return FAIL(b->diagnostics, u->file->location,
                    "%s does not build with -G, which gkc needs to check its kernels' pointers to "
                    "structs; mend that, or have them take 'void *'",
                    u->file->path);
    }
    if (!read_file(b->pool, b->diagnostics, NULL, workspace_path(&b->workspace, output), &cubin))
        return false;
    function_list described = {0};
    read_debug_cubin(b->pool, cubin, &described);
    EACH(function, described)
        take_members(b, function, first_candidate);
    free(described.items);
    return true;
}

/* The newest PTX serves later GPUs. The oldest serves any that fall between the cubins. */
static bool add_ptx(struct unit *u)
{
    struct builder *b = u->builder;
    const struct build *oldest = NULL, *newest = NULL;
    for (const struct build *build = u->builds; build < u->builds + u->count; build++)
        if (build->job.succeeded) {
            oldest = oldest ? oldest : build;
            newest = build;
        }
    for (const struct build *build = oldest; build && build <= newest; build++) {
        bool wanted = build == newest || build->architecture.ptx_only ||
                      (build == oldest && b->options->architectures.count == 0);
        if (wanted && !add_cuda_candidate(b, u->file, GKP_PTX, build->ptx))
            return false;
        if (wanted)
            give_copies(&b->candidates.items[b->candidates.count - 1], build->prepared);
    }
    return true;
}

static bool begin_unit(struct unit *u)
{
    if (!ask_nvcc(u->builder))
        return false;
    plan_builds(u, 0);
    return u->count > 0 ? write_prelude(u)
                        : FAIL(u->builder->diagnostics, u->file->location,
                               "this nvcc builds for no current GPU; name one with --arch");
}

static bool end_unit(struct unit *u, bool ok)
{
    free(u->links.items);
    free(u->folders.items);
    return ok;
}

static bool compile_unit(struct unit *u)
{
    struct builder *b = u->builder;
    size_t first_candidate = b->candidates.count;
    const char *source = write_source(u, instantiations(u));
    if (!source || !run_builds(u, source))
        return false;
    for (struct build *build = u->builds; build < u->builds + u->count; build++) {
        const char *path = workspace_path(&b->workspace, build->ptx_file);
        if (!build->job.succeeded)
            continue;
        if (!read_file(b->pool, b->diagnostics, NULL, path, &build->ptx))
            return false;
        char *text = (char *)build->ptx.at;
        tidy_ptx(b, text);
        build->ptx.size = strlen(text);
        if (!write_file(b->diagnostics, path, build->ptx.at, build->ptx.size))
            return false;
    }
    if (!add_cubins(u) || !add_ptx(u))
        return false;
    if (b->library->is_generated)
        return true;
    recover_types(u, first_candidate);
    return recover_members(u, source, first_candidate);
}

bool compile_cuda_source(struct builder *b, const struct library_file *file)
{
    struct unit u = {b, file, .count = 0};
    return end_unit(&u, begin_unit(&u) && compile_unit(&u));
}

static bool compile_object(struct unit *u, const char *object)
{
    struct builder *b = u->builder;
    const char *source = write_source(u, "");
    if (!source)
        return false;
    struct job job = nvcc_job(u, "-c", NULL, source, object);
    /* Objects are linked together, so each needs its own first symbol. */
    add_arguments(
        &job, "-Xcompiler=-O3,-g2,-fPIC",
        pool_format(b->pool, "-Dgkc_unit=%s", new_file_name(&b->workspace, "gkc_unit", "")), NULL);
    EACH(flag, b->library->flags[CUDA_CODE])
        if (strstr(*flag, "-gsplit-dwarf"))
            add_arguments(&job, "-Xcompiler=-gno-split-dwarf", NULL);
    /* Private symbols hold a hash of this path. */
    add_arguments(&job, "-Xcudafe=--orig_src_path_name=gkc", "-Xcicc=--orig_src_path_name=gkc",
                  NULL);
    for (const struct build *build = u->builds; build < u->builds + u->count; build++) {
        const char *name = build->name,
                   *flag = pool_format(b->pool, "-gencode=arch=compute_%s", name);
        if (!build->architecture.ptx_only)
            PUSH(job.arguments, pool_format(b->pool, "%s,code=sm_%s", flag, name));
        if (build->architecture.ptx_only || build == &u->builds[u->count - 1] ||
            (build == u->builds && b->options->architectures.count == 0))
            PUSH(job.arguments, pool_format(b->pool, "%s,code=compute_%s", flag, name));
    }
    if (!run_jobs(&b->workspace, &job, 1))
        return false;
    job.output = restore_folders(u, job.output);
    return relay_job(b, &job, u->file->location, u->file->path);
}

bool compile_cuda_object(struct builder *b, const struct library_file *file, const char *object)
{
    struct unit u = {b, file, .count = 0};
    return require_nvcc(b, file) && end_unit(&u, begin_unit(&u) && compile_object(&u, object));
}
