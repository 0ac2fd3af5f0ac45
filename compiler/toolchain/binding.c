/* Binds each declared kernel to a real one, among all the files of its library. The order of the
 * files never decides: the closest name wins, and a tie between different functions is an error. */
#include "compiler/ptx/analyses.h"
#include "compiler/toolchain/builder.h"

struct match {
    struct artifact *artifact;
    const struct function *function;
};
typedef VECTOR(struct match) match_list;

/* Whether both were built for one architecture; with `form_counts`, both as cubins or both as
 * PTX. */
static bool share_an_architecture(struct match a, struct match b, bool form_counts)
{
    EACH(one, a.artifact->functions)
        EACH(other, b.artifact->functions)
            if (one->build.architecture == other->build.architecture &&
                one->build.suffix == other->build.suffix &&
                (!form_counts || one->build.is_cubin == other->build.is_cubin) &&
                strcmp(one->symbol, a.function->symbol) == 0 &&
                strcmp(other->symbol, b.function->symbol) == 0)
                return true;
    return false;
}

/* Two files may hold the same kernel without ambiguity: they may include one header, or have been
 * built for different GPUs. */
static bool are_ambiguous(struct match a, struct match b)
{
    const struct artifact *one = a.artifact, *other = b.artifact;
    if (one->image.bytes.size == other->image.bytes.size &&
        memcmp(one->image.bytes.at, other->image.bytes.at, one->image.bytes.size) == 0)
        return false;
    if (one->image.kind == GKP_SHARED_OBJECT)
        return true;
    int sources = is_cuda_source(one->file) + is_cuda_source(other->file);
    if (strcmp(one->file, other->file) == 0)
        return false;
    if (sources < 2 && strcmp(a.function->name, b.function->name) != 0)
        return true;
    bool overlap = sources ? share_an_architecture(a, b, false)
                           : one->image.kind == other->image.kind && !one->is_assembled &&
                                 !other->is_assembled && share_an_architecture(a, b, true);
    return overlap &&
           !(one->ptx && other->ptx &&
             are_same_kernel(one->ptx, a.function->symbol, other->ptx, b.function->symbol));
}

static bool refuse_ambiguity(struct builder *b, const struct kernel *kernel, const char *symbol,
                             const match_list *matches)
{
    EACH(one, *matches)
        for (const struct match *other = matches->items; other < one; other++) {
            if (!are_ambiguous(*other, *one))
                continue;
            return FAIL(b->diagnostics, kernel->location,
                        "'%s' could be '%s' in %s or '%s' in %s; %s", symbol, other->function->name,
                        other->artifact->file, one->function->name, one->artifact->file,
                        strcmp(one->function->name, other->function->name) != 0
                            ? "say which with 'symbol \"...\";'"
                            : "rename one, or give each file a library of its own");
        }
    return true;
}

/* The closest to `symbol`, in each artifact that has it. An ambiguity is reported, and clears
 * `*ok`. */
static match_list find_matches(struct builder *b, const struct kernel *kernel, const char *symbol,
                               bool *ok)
{
    match_list matches = {0};
    struct overload_choice best = {0};
    const struct function *chosen = NULL, *tied_with = NULL;
    EACH(artifact, b->artifacts) {
        struct overload_choice own = choose_function(
            &artifact->functions, kernel, symbol_of_instance(&artifact->instances, symbol));
        if (!own.function || own.rank < best.rank)
            continue;
        if (own.rank > best.rank) {
            best = own;
            matches.count = 0;
            tied_with = NULL;
        }
        if (own.tied_with) {
            chosen = own.function;
            tied_with = own.tied_with;
        }
        POOL_PUSH(b->pool, matches, (struct match){artifact, own.function});
    }
    if (tied_with) {
        bool names_differ = strcmp(chosen->name, tied_with->name) != 0;
        *ok = FAIL(b->diagnostics, kernel->location,
                   "'%s' could be '%s' or '%s'; say which with 'symbol \"...\";'", symbol,
                   names_differ ? chosen->name : chosen->symbol,
                   names_differ ? tied_with->name : tied_with->symbol);
    } else if (best.fits) {
        *ok &= refuse_ambiguity(b, kernel, symbol, &matches);
    }
    return matches;
}

static bool check_match(struct builder *b, const struct kernel *kernel, struct match match)
{
    if (match.artifact->has_lost_types && !match.function->has_parameters &&
        kernel->parameter_count > 0)
        return FAIL(b->diagnostics, kernel->location,
                    "'%s' cannot be compared with %s, which shows no parameters of it; if it has "
                    "any, take the flag that strips debug information out of the response file or "
                    "the compiler's wrapper",
                    kernel->name, match.artifact->file);
    return check_signature(b->diagnostics, kernel, match.function, match.artifact->file) &&
           check_passing(b, kernel, match.function, match.artifact);
}

static uint32_t tighter(uint32_t a, uint32_t b)
{
    return a && b ? MIN(a, b) : MAX(a, b);
}

/* One launch serves every architecture, so it must keep to the tightest bounds of any. */
static void add_build(struct builder *b, struct kernel_code *code, const struct function *function)
{
    struct launch_bounds *all = &code->bounds;
    const struct launch_bounds *own = &function->bounds;
    all->most_threads = tighter(all->most_threads, own->most_threads);
    all->most_cluster_blocks = tighter(all->most_cluster_blocks, own->most_cluster_blocks);
    all->needs_cluster |= own->needs_cluster;
    if (own->block[0])
        memcpy(all->block, own->block, sizeof all->block);
    if (own->cluster[0])
        memcpy(all->cluster, own->cluster, sizeof all->cluster);
    POOL_PUSH(b->pool, code->builds, function->build);
}

uint32_t keep_image(struct builder *b, struct artifact *artifact)
{
    if (artifact->number == NONE) {
        artifact->number = (uint32_t)b->code->images.count;
        artifact->image.library = b->library->name;
        artifact->image.source.library = b->library;
        POOL_PUSH(b->pool, b->code->images, artifact->image);
        /* Its bytes so far have debug information, which the plan does not need. */
        if (artifact->image.source.link)
            b->code->images.items[artifact->number].bytes = (struct bytes){0};
    }
    return artifact->number;
}

static void add_binding(struct builder *b, const struct kernel *kernel, struct artifact *artifact,
                        const struct function *function)
{
    struct kernel_code *code = &b->code->kernels.items[kernel->number];
    struct binding binding = {keep_image(b, artifact), NONE, function->symbol, NULL, NULL};
    EACH(copy, artifact->prepared.copies)
        if (strcmp(copy->original, function->symbol) == 0) {
            binding.prepared = copy->symbol;
            code->copy_may_be_slower |= copy->may_be_slower;
        }
    POOL_PUSH(b->pool, code->bindings, binding);
    if (artifact->image.kind == GKP_SHARED_OBJECT)
        return;
    if (artifact->functions.count == 0)
        add_build(b, code, function);
    /* A fatbin lists the function once for each of its members. */
    EACH(namesake, artifact->functions)
        if (strcmp(namesake->symbol, function->symbol) == 0)
            add_build(b, code, namesake);
}

/* A CUDA kernel is bound in every image that has it, for the runtime to choose among. */
static bool bind_symbol(struct builder *b, const struct kernel *kernel, const char *symbol,
                        bool *ok)
{
    match_list matches = find_matches(b, kernel, symbol, ok);
    struct function unseen = {.symbol = symbol};
    EACH(artifact, b->artifacts)
        if (artifact->has_unlisted_functions && artifact->functions.count == 0)
            POOL_PUSH(b->pool, matches, (struct match){artifact, &unseen});
    EACH(match, matches) {
        *ok = *ok && check_match(b, kernel, *match);
        add_binding(b, kernel, match->artifact, match->function);
        if (b->kind == HOST_CODE) {
            b->code->kernels.items[kernel->number].host_kernel = match->function;
            break;
        }
    }
    return matches.count > 0;
}

static bool report_missing_symbol(struct builder *b, const struct kernel *kernel,
                                  const char *symbol)
{
    bool is_host_code = b->kind == HOST_CODE || kernel->is_function;
    struct suggestion suggestion = {.typed = symbol};
    EACH(artifact, b->artifacts)
        EACH(function, artifact->functions)
            consider_name(&suggestion, function->name);
    const char *hint =
        is_host_code ? (strchr(symbol, '<') ? "; a template must be instantiated in its own source"
                                            : "; a static or inline function is not exported")
                     : "; a template is named with its arguments, as in 'symbol \"f<float>\";'";
    if (preferred_symbol(kernel, b->kind))
        return FAIL(b->diagnostics, kernel->location,
                    "the %s code of library '%s' has neither '%s' nor '%s'%s",
                    code_kind_names[b->kind], b->library->name, kernel->c_name, symbol,
                    is_host_code ? hint : "");
    return FAIL(b->diagnostics, kernel->location, "the %s code of library '%s' has no %s '%s'%s",
                code_kind_names[b->kind], b->library->name, is_host_code ? "function" : "kernel",
                symbol, suggestion.best ? suggestion_text(&suggestion) : hint);
}

bool bind_generated_kernel(struct builder *b, const struct kernel *kernel)
{
    EACH(artifact, b->artifacts)
        EACH(function, artifact->functions)
            if (strcmp(function->symbol, kernel->name) == 0)
                add_binding(b, kernel, artifact, function);
    return cuda_code_of(b->code, kernel) || report_missing_symbol(b, kernel, kernel->name);
}

static bool check_function(struct builder *b, const struct kernel *declared, struct match match)
{
    const struct function *real = match.function;
    const char *file = match.artifact->file;
    if (real->has_parameters && !takes_a_call(real))
        return FAIL(b->diagnostics, declared->location,
                    "the first parameter of '%s' in %s must be a 'gkrt_call *'", real->name, file);
    if (real->result == RETURNS_VOID || real->result == RETURNS_OTHER)
        return FAIL(b->diagnostics, declared->location,
                    "'%s' in %s must return an int, 0 for success", real->name, file);
    if (check_match(b, declared, match))
        return true;
    report_note(b->diagnostics, NULL, "the gkrt_call counts as parameter 1");
    return false;
}

/* NULL if no shared object has it. One that does not fit is reported, and clears `*ok`. */
static const struct function *find_entry_point(struct builder *b, const struct kernel *declared,
                                               const char *symbol, struct entry_point *found,
                                               bool *ok)
{
    match_list matches = find_matches(b, declared, symbol, ok);
    if (matches.count == 0)
        return NULL;
    struct match match = matches.items[0];
    *ok = *ok && check_function(b, declared, match);
    *found = (struct entry_point){keep_image(b, match.artifact), match.function->symbol};
    return match.function;
}

/* Binds a `setup` or an `open` hook, which takes the function's first `count` parameters. */
static bool bind_hook(struct builder *b, const struct kernel *kernel, const char *symbol,
                      uint32_t count, const struct location *location, struct entry_point *found)
{
    struct kernel declared = *kernel;
    declared.name = symbol;
    declared.c_name = NULL;
    declared.passing_count = 0;
    declared.location = location;
    declared.parameter_count = count;
    bool ok = true;
    if (symbol && !find_entry_point(b, &declared, symbol, found, &ok))
        return report_missing_symbol(b, &declared, symbol);
    return ok;
}

/* Tries the symbol that the declaration gives, and then, where that allows it, its own names. */
static bool bind_declaration(struct builder *b, const struct kernel *kernel,
                             struct function_code *code)
{
    const char *names[] = {kernel->symbols[b->kind], kernel->c_name, own_symbol(kernel, b->kind)};
    bool ok = true, tries_own = !names[0] || (b->kind == HOST_CODE && kernel->symbol_is_shared);
    for (size_t i = 0; i < (tries_own ? COUNT_OF(names) : 1); i++) {
        if (names[i] && !kernel->is_function && bind_symbol(b, kernel, names[i], &ok))
            return ok;
        if (names[i] && kernel->is_function &&
            (code->real = find_entry_point(b, kernel, names[i], &code->call, &ok)))
            return ok && bind_hook(b, kernel, kernel->setups[b->kind], kernel->parameter_count,
                                   kernel->location, &code->setup);
    }
    return report_missing_symbol(b, kernel, wanted_symbol(kernel, b->kind));
}

bool bind_library(struct builder *b, bool functions)
{
    const struct library *library = b->library;
    struct entry_point open = {0};
    bool ok = true, needs_open = functions;
    EACH(kernel, b->context->used_kernels) {
        if (!is_being_built(b, *kernel) || (*kernel)->is_function != functions)
            continue;
        if (needs_open)
            ok = bind_hook(b, *kernel, library->opens[b->kind], 1, library->location, &open);
        needs_open = false;
        struct function_code *code = &b->code->kernels.items[(*kernel)->number].functions[b->kind];
        code->open = open;
        ok &= bind_declaration(b, *kernel, code);
    }
    return ok;
}
