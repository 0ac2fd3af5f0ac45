/* A graph's functions, which are host code on both back ends: finds each, its `setup` and its
 * library's `open` among the shared objects just built. */
#include <errno.h>
#include <sys/stat.h>

#include "compiler/base/embedded.h"
#include "compiler/toolchain/builder.h"

static const char strict_header_text[] =
    "#if defined __FAST_MATH__ || __FINITE_MATH_ONLY__ || defined __ASSOCIATIVE_MATH__ || \\\n"
    "    defined __RECIPROCAL_MATH__ || defined __NO_SIGNED_ZEROS__ || __FLT_EVAL_METHOD__ == 2\n"
    "#error \"CC forces inexact arithmetic on gkc's own code; name a plain compiler there, and \\\n"
    "give your libraries such flags in host_flags\"\n"
    "#endif\n"
    "_Static_assert(sizeof 1.0 == 8, \"CC makes constants single; name a plain compiler "
    "there\");\n";

bool supply_call_header(struct builder *b)
{
    const char *folder = workspace_path(&b->workspace, CALL_HEADER_FOLDER);
    if (mkdir(folder, 0700) != 0)
        return FAIL(b->diagnostics, NULL, "cannot make %s: %s", folder, strerror(errno));
    /* The standard library's host code has the generated code's halves. */
    return write_file(b->diagnostics, pool_format(b->pool, "%s/gkc_math.h", folder),
                      math_header_text, strlen(math_header_text)) &&
           write_file(b->diagnostics, pool_format(b->pool, "%s/" STRICT_HEADER, folder),
                      strict_header_text, strlen(strict_header_text)) &&
           write_file(b->diagnostics, pool_format(b->pool, "%s/gkrt_call.h", folder),
                      call_header_text, strlen(call_header_text));
}

static bool takes_a_call(const struct function *real)
{
    const struct real_parameter *first = real->parameters;
    return !real->has_parameters ||
           (real->parameter_count > 0 && first->passing == PASSED_BY_POINTER &&
            first->element_class == REAL_UNKNOWN && !first->points_to_const &&
            strstr(first->text, "gkrt_call"));
}

static bool check_function(struct builder *b, const struct kernel *declared, struct match match)
{
    const struct function *real = match.function;
    const char *file = match.candidate->file;
    if (!takes_a_call(real))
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

/* NULL if no shared object has it. One that does not fit is reported, and clears `*sound`. */
static const struct function *find_entry_point(struct builder *b, const struct kernel *declared,
                                               const char *symbol, struct entry_point *found,
                                               bool *ok)
{
    match_list matches = find_matches(b, declared, symbol, ok);
    struct match match = matches.count > 0 ? matches.items[0] : (struct match){0};
    free(matches.items);
    if (!match.function)
        return NULL;
    *ok = *ok && check_function(b, declared, match);
    *found = (struct entry_point){keep_image(b, match.candidate), match.function->symbol};
    return memcpy(POOL_NEW(b->pool, struct function), match.function, sizeof *match.function);
}

/* A `setup` or an `open`, which takes the function's first `count` parameters. */
static bool bind_helper(struct builder *b, const struct kernel *kernel, const char *symbol,
                        uint32_t count, const struct location *location, struct entry_point *found)
{
    struct kernel declared = *kernel;
    declared.name = symbol;
    declared.c_name = NULL;
    declared.location = location;
    declared.parameter_count = count;
    bool ok = true;
    if (symbol && !find_entry_point(b, &declared, symbol, found, &ok))
        return report_missing_symbol(b, &declared, symbol);
    return ok;
}

static bool bind_function(struct builder *b, const struct kernel *kernel,
                          struct function_code *code)
{
    bool ok = true;
    const char *names[] = {kernel->symbols[b->kind], kernel->c_name, own_symbol(kernel, b->kind)};
    bool tries_own = !names[0] || (b->kind == HOST_CODE && kernel->symbol_is_shared);
    for (size_t i = 0; !code->real && i < (tries_own ? COUNT_OF(names) : 1); i++)
        if (names[i])
            code->real = find_entry_point(b, kernel, names[i], &code->call, &ok);
    if (!code->real)
        return report_missing_symbol(b, kernel, wanted_symbol(kernel, b->kind));
    return ok && bind_helper(b, kernel, kernel->setups[b->kind], kernel->parameter_count,
                             kernel->location, &code->setup);
}

bool bind_functions(struct builder *b)
{
    const struct library *library = b->library;
    struct entry_point open = {0};
    bool ok = true, is_first = true;
    EACH(kernel, b->context->used_kernels) {
        if (!is_being_built(b, *kernel) || !(*kernel)->is_function)
            continue;
        if (is_first)
            ok = bind_helper(b, *kernel, library->opens[b->kind], 1, library->location, &open);
        is_first = false;
        struct function_code *code = &b->code->kernels.items[(*kernel)->number].functions[b->kind];
        code->open = open;
        ok &= bind_function(b, *kernel, code);
    }
    return ok;
}
