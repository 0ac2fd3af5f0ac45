/* Finds the parameter types that a kernel's symbol does not show, by compiling its source again. */
#include "compiler/toolchain/nvcc.h"

#define CARRIER "gkc_type"

/* The symbol of an extern "C" kernel has no types, but that of a template which is given the
 * kernel's type has them all. False if C++ cannot name some kernel so, as in a namespace. */
static bool recover_from_templates(struct unit *u, const function_list *listed, size_t first)
{
    struct builder *b = u->builder;
    const char *addition = "template <int, class> __global__ void " CARRIER "() {}\n";
    string_list symbols = {0};
    EACH(function, *listed)
        if (function->name == function->symbol && is_declared(b, function)) {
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

static void take_from_dwarf(struct function *function, const struct function *described,
                            bool lacks_c_types)
{
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        struct real_parameter *p = &function->parameters[i];
        if (lacks_c_types && function->name == function->symbol) {
            /* Only as much is checked as a symbol would have shown. */
            *p = described->parameters[i];
            p->name = NULL;
            p->fields = NULL;
            p->field_count = 0;
        }
        p->excluded_types |= described->parameters[i].excluded_types;
    }
}

/* A symbol has only the name of a struct. A debug build takes longer, but has the members too. */
bool recover_types(struct unit *u, const char *source, size_t first)
{
    struct builder *b = u->builder;
    const function_list *listed = &b->artifacts.items[b->artifacts.count - 1].functions;
    bool lacks_c_types = !recover_from_templates(u, listed, first), lacks_members = false;
    EACH(function, *listed)
        lacks_members |= points_to_unknown_struct(function) && is_declared(b, function);
    if (!lacks_c_types && !lacks_members)
        return true;
    struct bytes cubin;
    const struct job *job = compile_to_read(u, source, true, &cubin);
    if (!job)
        return false;
    if (!job->succeeded && lacks_members) {
        fputs(restore_folders(u, job->output), b->diagnostics->stream);
        return FAIL(b->diagnostics, u->file->location,
                    "%s does not build with -G, which gkc needs to check its kernels' pointers to "
                    "structs; mend that, or have them take 'void *'",
                    u->file->path);
    }
    function_list found = {0};
    if (job->succeeded)
        read_debug_cubin(b->pool, (struct gk_image){GKP_CUBIN, cubin.at, cubin.size}, &found);
    EACH(described, found) {
        char *symbol = pool_format(b->pool, "%s", described->symbol);
        blank_path_hashes(symbol);
        for (size_t i = first; i < b->artifacts.count; i++)
            EACH(function, b->artifacts.items[i].functions)
                if (strcmp(function->symbol, symbol) == 0 &&
                    function->parameter_count == described->parameter_count)
                    take_from_dwarf(function, described, lacks_c_types);
    }
    return true;
}
