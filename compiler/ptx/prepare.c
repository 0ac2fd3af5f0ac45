/* A kernel's copy waits before it touches memory. That alone is not enough: ptxas takes what
 * `ld.global.nc` reads to be constant, and moves such loads above the wait. So the copy has plain
 * loads, and calls copies of its functions that have them too. Everything outside functions is
 * shared. */
#include "compiler/ptx/prepare.h"

#include "compiler/ptx/tokens.h"
#include "compiler/toolchain/code.h"

/* Before sm_70, warps keep in step, which code may rely on. */
enum { FIRST_RETARGETABLE = 70, FIRST_VERSION_WITH_WAIT = 708 };

/* A kernel or a function, with a body. */
struct routine {
    struct tokens keyword, name, body; /* .entry or .func; the body's opening brace */
    const char *end;
    const char *copied_body; /* once it has been studied */
    index_list callees;
    bool is_unsafe, reads_constant, reorders, calls_after_obstacle;
    bool is_copied;
    const struct routine *reached_from;
};

struct ptx_module {
    struct pool *pool;
    const char *text;
    VECTOR(struct routine) routines; /* by name */
    VECTOR(char) out;
};

static int compare_names(const void *left, const void *right)
{
    const struct tokens *a = &((const struct routine *)left)->name,
                        *b = &((const struct routine *)right)->name;
    return a->length != b->length ? (a->length > b->length) - (a->length < b->length)
                                  : memcmp(a->at, b->at, a->length);
}

static struct routine *find_routine(const struct ptx_module *m, struct tokens name)
{
    return bsearch(&(struct routine){.name = name}, m->routines.items, m->routines.count,
                   sizeof(struct routine), compare_names);
}

/* Past the modifiers and results that follow `call` or `.func`. */
static struct tokens name_after(struct tokens t)
{
    advance(&t);
    for (int depth = 0; t.length && (depth > 0 || !is_word_character(*t.at)); advance(&t))
        depth += is(&t, "(") - is(&t, ")");
    return t;
}

/* Leaves `t` at its end. A mere declaration is not listed. */
static void read_routine(struct ptx_module *m, struct tokens *t)
{
    struct routine r = {.keyword = *t, .name = name_after(*t)};
    for (*t = r.name; t->length && !is(t, "{") && !is(t, ";");)
        if (is(t, ".pragma"))
            skip_past(t, ";");
        else
            advance(t);
    if (!is(t, "{"))
        return;
    r.body = *t;
    for (int depth = 1; t->length && depth > 0; depth += is(t, "{") - is(t, "}"))
        advance(t);
    r.end = t->at + t->length;
    if (t->length)
        PUSH(m->routines, r);
}

/* False for a debug build, whose tables name the labels and variables that copies would repeat. */
static bool read_ptx_module(struct ptx_module *m)
{
    struct tokens t = {m->text, 0};
    for (advance(&t); t.length; advance(&t)) {
        if (IS_ANY(&t, "debug", ".debug_info"))
            return false;
        if (IS_ANY(&t, ".entry", ".func"))
            read_routine(m, &t);
    }
    if (m->routines.count > 0)
        qsort(m->routines.items, m->routines.count, sizeof(struct routine), compare_names);
    return m->routines.count > 0;
}

/* Whether ptxas keeps plain loads of global memory behind this instruction. */
static bool is_obstacle(struct tokens t)
{
    if (!IS_ANY(&t, "st", "atom", "red"))
        return IS_ANY(&t, "bar", "barrier", "membar", "fence");
    for (advance(&t); *t.at == '.'; advance(&t))
        if (IS_ANY(&t, ".param", ".local", ".shared"))
            return false;
    return true;
}

/* Whether ptxas could move a .nc load past an obstacle: one before it, or in a loop that nvcc has
 * unrolled, where ptxas may unroll further, one after it. */
static bool may_reorder(const char *body)
{
    struct tokens label = {"", 0}, before = label;
    unsigned obstacles = 0;
    bool loads_since_label = false;
    for (struct tokens t = {body, 1}; t.length; before = t, advance(&t)) {
        obstacles += is_obstacle(t);
        if (is(&t, ".nc") && obstacles > 0)
            return true;
        loads_since_label |= is(&t, ".nc");
        if (is(&t, ":") && t.at[1] != ':' && t.at[-1] != ':') {
            label = before;
            loads_since_label = false;
        }
        if (is(&before, "bra") && same_tokens(&t, &label) && loads_since_label && obstacles > 1)
            return true;
    }
    return false;
}

static void analyse_routine(const struct ptx_module *m, struct routine *r)
{
    const char *body = pool_copy(m->pool, r->body.at, (size_t)(r->end - r->body.at));
    r->copied_body = strstr(body, ".nc") ? delay_stores(m->pool, body) : body;
    r->reorders = may_reorder(r->copied_body);
    bool has_obstacle = false;
    for (struct tokens t = {r->copied_body, 1}; t.length; advance(&t)) {
        /* Read-only loads may pass the wait, and a copied variable would be another one. */
        r->is_unsafe |= IS_ANY(&t, "ldu", "tex", "tld4", "suld", "griddepcontrol") ||
                        declares(&t, ".global") || declares(&t, ".const");
        r->reads_constant |= is(&t, ".nc");
        has_obstacle |= is_obstacle(t);
        if (!is(&t, "call"))
            continue;
        /* An unknown callee is a pointer, or the device runtime. */
        struct tokens name = name_after(t);
        const struct routine *callee = find_routine(m, name);
        if (callee && is(&callee->keyword, ".func"))
            PUSH(r->callees, (uint32_t)(callee - m->routines.items));
        else
            r->is_unsafe |= !IS_ANY(&name, "vprintf", "__assertfail");
        r->calls_after_obstacle |= callee && has_obstacle;
    }
}

/* Marks the kernel and all that it may call for copying, unless one of them is unsafe. */
static bool choose_copies(struct ptx_module *m, struct routine *kernel, bool *may_be_slower)
{
    VECTOR(struct routine *) reached = {0};
    bool is_safe = true, calls_late = false, callee_reads = false;
    PUSH(reached, kernel);
    for (size_t i = 0; i < reached.count; i++) {
        struct routine *r = reached.items[i];
        if (!r->copied_body)
            analyse_routine(m, r);
        is_safe &= !r->is_unsafe;
        *may_be_slower |= r->reorders;
        calls_late |= r->calls_after_obstacle;
        callee_reads |= r != kernel && r->reads_constant;
        EACH(index, r->callees) {
            struct routine *callee = &m->routines.items[*index];
            if (callee->reached_from != kernel)
                PUSH(reached, callee);
            callee->reached_from = kernel;
        }
    }
    *may_be_slower |= calls_late && callee_reads;
    EACH(r, reached)
        (*r)->is_copied |= is_safe;
    free(reached.items);
    return is_safe;
}

static void put(struct ptx_module *m, const char *text)
{
    APPEND(m->out, text, strlen(text));
}

static void put_up_to(struct ptx_module *m, const char **from, const char *end)
{
    APPEND(m->out, *from, (size_t)(end - *from));
    *from = end;
}

/* The module as it is, but for a version and a target that have the wait. */
static void put_original(struct ptx_module *m, uint32_t target)
{
    const char *from = m->text;
    struct tokens t = {from, 0};
    advance(&t);
    skip_past(&t, ".version");
    char *end;
    unsigned long version = 100 * strtoul(t.at, &end, 10);
    version += *end == '.' ? strtoul(end + 1, &end, 10) : 0;
    if (version < FIRST_VERSION_WITH_WAIT) {
        put_up_to(m, &from, t.at);
        put(m, "7.8");
        from = end;
    }
    if (target < FIRST_WITH_DEPENDENT_LAUNCH && skip_past(&t, ".target") && t.at >= from) {
        put_up_to(m, &from, t.at);
        put(m, "sm_90");
        from += t.length;
    }
    put(m, from);
}

/* Up to the body. */
static void put_heading(struct ptx_module *m, const struct routine *r)
{
    const char *from = r->keyword.at;
    bool is_kernel = is(&r->keyword, ".entry");
    put(m, is_kernel ? "\n.visible " : "\n");
    put_up_to(m, &from, r->name.at);
    put(m, PREPARED_PREFIX);
    struct tokens t = r->name;
    put_up_to(m, &from, t.at + t.length);
    advance(&t);
    if (is_kernel && is(&t, "(")) {
        bool has_parameters = false;
        for (; t.at < r->body.at && !is(&t, ")"); advance(&t))
            has_parameters |= is(&t, ".param");
        put_up_to(m, &from, t.at);
        put(m, has_parameters ? ", .param .u32 " PREPARED_PREFIX "release"
                              : ".param .u32 " PREPARED_PREFIX "release");
    } else if (is_kernel) {
        put(m, "(.param .u32 " PREPARED_PREFIX "release)");
    }
    put_up_to(m, &from, r->body.at);
}

/* Only calls are renamed, so a function's address stays what other kernels know it as. */
static void put_copy(struct ptx_module *m, const struct routine *r)
{
    const char *from =
        is(&r->keyword, ".entry") ? place_wait(m->pool, r->copied_body) : r->copied_body;
    put_heading(m, r);
    for (struct tokens t = {from, 1}; t.length; advance(&t)) {
        if (is(&t, ".nc")) {
            put_up_to(m, &from, t.at);
            from += t.length;
        } else if (is(&t, "call") && find_routine(m, t = name_after(t))) {
            put_up_to(m, &from, t.at);
            put(m, PREPARED_PREFIX);
        }
    }
    put(m, from);
    put(m, "\n");
}

static const char *write_ptx_module(struct ptx_module *m, uint32_t target)
{
    put_original(m, target);
    EACH(r, m->routines)
        if (r->is_copied && is(&r->keyword, ".func")) {
            put_heading(m, r);
            put(m, ";\n");
        }
    EACH(r, m->routines)
        if (r->is_copied)
            put_copy(m, r);
    return pool_copy(m->pool, m->out.items, m->out.count);
}

struct preparation prepare_ptx(struct pool *pool, const char *text, const string_list *kernels)
{
    struct preparation made = {.copies = POOL_ARRAY(pool, struct prepared_copy, kernels->count)};
    struct ptx_module m = {pool, .text = text};
    uint32_t target = ptx_target(text, &(char){0});
    bool is_usable =
        target >= FIRST_RETARGETABLE && !strstr(text, PREPARED_PREFIX) && read_ptx_module(&m);
    for (size_t i = 0; is_usable && i < kernels->count; i++) {
        const char *symbol = kernels->items[i];
        struct routine *kernel = find_routine(&m, (struct tokens){symbol, strlen(symbol)});
        struct prepared_copy copy = {symbol, pool_format(pool, PREPARED_PREFIX "%s", symbol),
                                     false};
        if (kernel && choose_copies(&m, kernel, &copy.may_be_slower))
            made.copies[made.count++] = copy;
    }
    made.text = made.count > 0 ? write_ptx_module(&m, target) : NULL;
    EACH(r, m.routines)
        free(r->callees.items);
    free(m.routines.items);
    free(m.out.items);
    return made;
}
