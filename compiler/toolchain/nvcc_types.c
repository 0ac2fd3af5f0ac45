/* Finds the types that the symbols of kernels and variables do not show, by compiling their source
 * again. */
#include <ctype.h>

#include "compiler/toolchain/nvcc.h"

#define CARRIER "gkc_type"

static bool needs_types(const struct builder *b, const struct function *function)
{
    const struct wanted *wanted = find_wanted(b, function);
    return (b->details & OF_ALL_KERNELS) || (wanted && wanted->needs_types);
}

/* The symbol of an extern "C" kernel has no types, but that of a template which is given the
 * kernel's type has them all. False if C++ cannot name some kernel so, as in a namespace. */
static bool recover_from_templates(struct unit *u, const function_list *listed, size_t first)
{
    struct builder *b = u->builder;
    const char *addition = "template <int, class> __global__ void " CARRIER "() {}\n";
    string_list symbols = {0};
    EACH(function, *listed)
        if (function->name == function->symbol && needs_types(b, function)) {
            addition = pool_format(
                b->pool, "%svoid *" CARRIER "_%zu = (void *)" CARRIER "<%zu, decltype(%s)>;\n",
                addition, symbols.count, symbols.count, function->symbol);
            POOL_PUSH(b->pool, symbols, function->symbol);
        }
    function_list found = {0};
    bool ok = symbols.count == 0 || try_to_compile(u, addition, &found);
    EACH(carrier, found) {
        if (!has_prefix(carrier->name, CARRIER "<") || !has_suffix(carrier->name, ")>"))
            continue;
        size_t number = strtoul(carrier->name + sizeof CARRIER, NULL, 10);
        for (size_t i = first; number < symbols.count && i < b->artifacts.count; i++)
            EACH(function, b->artifacts.items[i].functions)
                if (strcmp(function->symbol, symbols.items[number]) == 0)
                    apply_parameter_list(b->pool, function, carrier->name,
                                         carrier->name + strlen(carrier->name) - 1);
    }
    return ok;
}

static bool points_to_unknown_struct(const struct function *function)
{
    bool does = false;
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        const struct real_parameter *p = &function->parameters[i];
        does |= p->passing == PASSED_BY_POINTER && p->element_class == REAL_UNKNOWN &&
                !p->excluded_types && p->text && !HAS_ANY_PREFIX(p->text, "void*", "void ");
    }
    return does;
}

static bool takes_unknown_value(const struct function *function)
{
    bool does = false;
    for (uint32_t i = 0; i < function->parameter_count; i++)
        does |= function->parameters[i].passing != PASSED_BY_POINTER &&
                function->parameters[i].element_class == REAL_UNKNOWN;
    return does;
}

static void take_from_dwarf(const struct builder *b, struct function *function,
                            const struct function *described, bool lacks_c_types)
{
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        struct real_parameter *p = &function->parameters[i];
        const struct real_parameter *own = &described->parameters[i];
        if ((lacks_c_types && function->name == function->symbol) ||
            (p->passing != PASSED_BY_POINTER && p->element_class == REAL_UNKNOWN))
            *p = *own;
        p->excluded_types |= own->excluded_types;
        /* Otherwise warnings about names would come and go with the need for this build. */
        p->name = b->details & OF_ALL_KERNELS ? own->name : NULL;
    }
}

/* A symbol has only the name of a struct. A debug build takes longer, but has the members too. */
static bool read_debug_build(struct unit *u, size_t first, bool lacks_c_types, bool must_build)
{
    struct builder *b = u->builder;
    struct bytes bytes;
    const struct job *job = compile_to_read(u, u->addition, AS_DEBUG_CUBIN, &bytes);
    if (!job)
        return false;
    if (!job->succeeded && must_build) {
        fputs(restore_folders(u, job->output), b->diagnostics->stream);
        return FAIL(b->diagnostics, u->file->location,
                    "%s does not build with -G, which gkc needs to %s", u->file->path,
                    b->details & OF_VARIABLE_TYPES
                        ? "learn the types of its variables"
                        : "check its kernels' pointers to structs; mend that, or have them take "
                          "'void *'");
    }
    if (!job->succeeded)
        return true;
    struct gk_image cubin = {GKP_CUBIN, bytes.at, bytes.size};
    function_list found = {0};
    read_debug_cubin(b->pool, cubin, &found);
    for (struct artifact *a = b->artifacts.items + first;
         a < b->artifacts.items + b->artifacts.count; a++) {
        if (b->details & OF_VARIABLE_TYPES)
            read_variable_types(b->pool, cubin, &a->variables);
        EACH(described, found)
            EACH(function, a->functions)
                if (strcmp(function->symbol, described->symbol) == 0 &&
                    function->parameter_count == described->parameter_count)
                    take_from_dwarf(b, function, described, lacks_c_types);
    }
    return true;
}

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* It passes over the braces of earlier initialisers, which a comma follows. */
static const char *start_of_statement(const char *source, const char *at)
{
    for (int depth = 0; at > source && at[-1] != ';'; at--) {
        bool ends_value = at[-1] == '}' && (depth > 0 || at[strspn(at, " \t\n")] == ',');
        if (!ends_value && depth == 0 && strchr("{}", at[-1]))
            break;
        depth += ends_value - (at[-1] == '{');
    }
    return at;
}

/* Whether some statement that has an attribute of CUDA's variables gives the name a value. */
static bool is_initialised(const char *source, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = source; (at = strstr(at + 1, name));) {
        const char *start, *after = at + length;
        if (is_in_name(at[-1]) || is_in_name(*after))
            continue;
        while (*(after += strspn(after, " \t\n")) == '[')
            after = strchrnul(after, ']') + (strchr(after, ']') != NULL);
        start = start_of_statement(source, at);
        size_t before = (size_t)(at - start);
        if ((*after == '=' || *after == '{') &&
            (memmem(start, before, "((device))", 10) || memmem(start, before, "((constant))", 12) ||
             memmem(start, before, "((managed))", 11)))
            return true;
    }
    return false;
}

/* nvcc leaves an initialiser of zeros out of all its code, so only the source shows it. */
static bool find_initialisers(struct unit *u, size_t first)
{
    struct builder *b = u->builder;
    struct bytes source;
    if (!compile_to_read(u, "", AS_PREPROCESSED, &source))
        return false;
    for (size_t i = first; source.size > 0 && i < b->artifacts.count; i++)
        EACH(v, b->artifacts.items[i].variables) {
            const char *scope = strrchr(v->name, ':');
            v->has_initialiser = v->has_initialiser || is_initialised((const char *)source.at,
                                                                      scope ? scope + 1 : v->name);
        }
    return true;
}

bool recover_types(struct unit *u, size_t first)
{
    struct builder *b = u->builder;
    const struct artifact *last = &b->artifacts.items[b->artifacts.count - 1];
    /* Of files that were linked, each has only some of the kernels. */
    function_list listed = last->functions;
    for (size_t i = 0; b->links_device_code && i < u->builds.count; i++)
        if (u->builds.items[i].ptx) {
            listed = (function_list){0};
            read_ptx(b->pool, u->builds.items[i].ptx, &listed);
        }
    bool lacks_c_types = !recover_from_templates(u, &listed, first);
    bool must_build = (b->details & OF_VARIABLE_TYPES) && last->variables.count > 0;
    bool would_help = lacks_c_types || (b->details & OF_ALL_KERNELS);
    EACH(function, last->functions)
        if (needs_types(b, function)) {
            must_build |= points_to_unknown_struct(function);
            would_help |= takes_unknown_value(function);
        }
    return (!(must_build || would_help) || read_debug_build(u, first, lacks_c_types, must_build)) &&
           (!(b->details & OF_INITIALISERS) || find_initialisers(u, first));
}
