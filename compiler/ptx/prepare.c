/* A kernel's copy waits before it touches memory. That alone is not enough: ptxas takes what
 * `ld.global.nc` reads to be constant, and moves such loads above the wait. So the copy has plain
 * loads, and calls copies of its functions that have them too. The module's variables are shared
 * between originals and copies. */
#include "compiler/ptx/prepare.h"

enum { FIRST_TARGET_WITH_WAIT = 90, FIRST_VERSION_WITH_WAIT = 708 };

/* What is known of each of the module's functions. */
struct summary {
    ptx_statement_list body; /* with its stores delayed; empty until it has been analysed */
    index_list callees;
    bool is_unsafe, has_nc_loads, loads_could_move, calls_after_barrier;
    bool is_copied, releases;
    const struct summary *reached_from;
};

/* Whether ptxas keeps plain loads of global memory behind this instruction. */
static bool is_barrier(const struct gk_ptx_statement *s)
{
    if (GK_PTX_IS_ANY(s->opcode, "st", "atom", "red"))
        return !ptx_has(s, ".param") && !ptx_has(s, ".local") && !ptx_has(s, ".shared");
    return GK_PTX_IS_ANY(s->opcode, "bar", "barrier", "membar", "fence");
}

/* Whether ptxas could move a `.nc` load past a barrier: one before it, or one after it in a loop
 * that nvcc has unrolled, where ptxas may unroll further. */
static bool could_move_loads(const ptx_statement_list *body)
{
    struct gk_ptx_span label = ptx_span("");
    unsigned barriers = 0;
    bool loads_since_label = false;
    EACH(s, *body) {
        barriers += is_barrier(s);
        if (ptx_has(s, ".nc") && barriers > 0)
            return true;
        loads_since_label = s->kind != GK_PTX_LABEL && (loads_since_label || ptx_has(s, ".nc"));
        label = s->kind == GK_PTX_LABEL ? s->name : label;
        if (loads_since_label && barriers > 1 && gk_ptx_is(s->opcode, "bra") &&
            ptx_equal(gk_ptx_next(s->opcode), label))
            return true;
    }
    return false;
}

static void summarise(struct pool *pool, const struct ptx_module *m, const struct ptx_function *f,
                      struct summary *own)
{
    POOL_APPEND(pool, own->body, f->body.items, f->body.count);
    own->body.items[0].space.length = 0;
    EACH(s, f->body)
        own->has_nc_loads |= ptx_has(s, ".nc");
    if (own->has_nc_loads)
        delay_stores(pool, &own->body);
    own->loads_could_move = could_move_loads(&own->body);
    bool has_barrier = false;
    EACH(s, own->body) {
        /* Read-only loads may pass the wait, and a copied variable would be another variable. */
        own->is_unsafe |= GK_PTX_IS_ANY(s->opcode, "ldu", "tex", "tld4", "suld", "griddepcontrol",
                                        ".global", ".const");
        has_barrier |= is_barrier(s);
        if (!gk_ptx_is(s->opcode, "call"))
            continue;
        /* An unknown callee is a pointer, or the device runtime. */
        const struct ptx_function *callee = find_ptx_function(m, ptx_callee(s));
        if (callee && !callee->is_kernel)
            POOL_PUSH(pool, own->callees, (uint32_t)(callee - m->functions.items));
        else
            own->is_unsafe |= !GK_PTX_IS_ANY(ptx_callee(s), "vprintf", "__assertfail");
        own->calls_after_barrier |= callee && has_barrier;
    }
}

/* Marks the kernel and all that it may call for copying, unless one of them is unsafe. */
static bool choose_copies(struct pool *pool, const struct ptx_module *m, struct summary *summaries,
                          struct summary *kernel, bool *may_be_slower)
{
    VECTOR(struct summary *) reached = {0};
    bool is_safe = true, calls_after_barrier = false, callee_has_nc_loads = false;
    POOL_PUSH(pool, reached, kernel);
    for (size_t i = 0; i < reached.count; i++) {
        struct summary *own = reached.items[i];
        if (own->body.count == 0)
            summarise(pool, m, &m->functions.items[own - summaries], own);
        is_safe &= !own->is_unsafe;
        *may_be_slower |= own->loads_could_move;
        calls_after_barrier |= own->calls_after_barrier;
        callee_has_nc_loads |= own != kernel && own->has_nc_loads;
        EACH(callee, own->callees) {
            if (summaries[*callee].reached_from != kernel)
                POOL_PUSH(pool, reached, &summaries[*callee]);
            summaries[*callee].reached_from = kernel;
        }
    }
    *may_be_slower |= calls_after_barrier && callee_has_nc_loads;
    EACH(own, reached)
        (*own)->is_copied |= is_safe;
    return is_safe;
}

/* Raises the version and the target to those that have the wait. */
static void retarget(struct pool *pool, const struct ptx_module *m, struct gk_ptx_statement *s)
{
    struct gk_ptx_span value = gk_ptx_next(s->opcode);
    if (gk_ptx_is(s->opcode, ".version")) {
        if (ptx_version(m) < FIRST_VERSION_WITH_WAIT)
            *s = gk_ptx_statement(".version 7.8");
    } else if (gk_ptx_is(s->opcode, ".target") && m->target < FIRST_TARGET_WITH_WAIT) {
        ptx_replace(pool, s, value, "sm_90");
    }
}

/* The copy's head, up to its body. A kernel takes a struct gkp_start, or just its release, as one
 * more parameter. */
static const char *head_of_copy(struct pool *pool, const struct ptx_function *f, bool takes_gate)
{
    const char *own = takes_gate ? ".param .align 8 .b8 " PREPARED_PREFIX "start[16]"
                                 : ".param .u32 " PREPARED_PREFIX "start";
    const char *start = f->head->opcode.at, *end = f->body.items[0].text.at,
               *split = f->parameters_end ? f->parameters_end : f->name.at + f->name.length;
    const char *added = !f->is_kernel         ? ""
                        : !f->parameters_end  ? pool_format(pool, "(%s)", own)
                        : f->parameters.count ? pool_format(pool, ", %s", own)
                                              : own;
    return pool_format(pool, "\n%s%.*s" PREPARED_PREFIX "%.*s%s%.*s",
                       f->is_kernel ? ".visible " : "", (int)(f->name.at - start), start,
                       (int)(split - f->name.at), f->name.at, added, (int)(end - split), split);
}

/* Only calls are renamed, so a function's address stays what other kernels know it as. */
static void add_copy(struct pool *pool, const struct ptx_module *m, const struct ptx_function *f,
                     struct summary *own, bool takes_gate, ptx_statement_list *out)
{
    ptx_statement_list *body = &own->body;
    if (f->is_kernel)
        insert_wait(pool, body, own->releases, takes_gate);
    EACH(s, *body) {
        struct gk_ptx_span nc = ptx_find(s->text, ptx_span(".nc"));
        if (nc.length)
            ptx_replace(pool, s, nc, "");
        else if (gk_ptx_is(s->opcode, "call") && find_ptx_function(m, ptx_callee(s)))
            ptx_replace(pool, s, (struct gk_ptx_span){ptx_callee(s).at, 0}, PREPARED_PREFIX);
    }
    parse_ptx_statements(pool, head_of_copy(pool, f, takes_gate), out);
    POOL_APPEND(pool, *out, body->items, body->count);
    parse_ptx_statements(pool, "\n", out);
}

static const char *print_with_copies(struct pool *pool, const struct ptx_module *m,
                                     struct summary *summaries, bool takes_gates)
{
    ptx_statement_list out = {0};
    POOL_APPEND(pool, out, m->statements.items, m->statements.count);
    EACH(s, out)
        retarget(pool, m, s);
    for (size_t i = 0; i < m->functions.count; i++)
        if (summaries[i].is_copied && !m->functions.items[i].is_kernel)
            parse_ptx_statements(
                pool, pool_format(pool, "%s;\n", head_of_copy(pool, &m->functions.items[i], false)),
                &out);
    for (size_t i = 0; i < m->functions.count; i++)
        if (summaries[i].is_copied)
            add_copy(pool, m, &m->functions.items[i], &summaries[i], takes_gates, &out);
    return print_ptx(pool, &out);
}

/* The tables of a debug build name the labels and variables that copies would repeat. */
bool can_take_copies(const struct ptx_module *m)
{
    EACH(s, m->statements)
        if ((gk_ptx_is(s->opcode, ".target") && ptx_has(s, "debug")) ||
            (gk_ptx_is(s->opcode, ".section") && ptx_has(s, ".debug_info")))
            return false;
    return true;
}

struct preparation prepare_ptx(struct pool *pool, const struct ptx_module *m,
                               const copy_requests *kernels, bool takes_gates)
{
    struct preparation made = {0};
    if (!can_take_copies(m) || m->target < FIRST_RETARGETABLE || strstr(m->text, PREPARED_PREFIX))
        return made;
    struct pool scratch = {0};
    struct summary *summaries = POOL_ARRAY(&scratch, struct summary, m->functions.count);
    EACH(request, *kernels) {
        const struct ptx_function *f = find_ptx_function(m, ptx_span(request->symbol));
        struct summary *own = f ? &summaries[f - m->functions.items] : NULL;
        struct prepared_copy copy = {
            request->symbol, pool_format(pool, PREPARED_PREFIX "%s", request->symbol), false};
        if (!own || !choose_copies(&scratch, m, summaries, own, &copy.may_be_slower))
            continue;
        own->releases = request->releases;
        POOL_PUSH(pool, made.copies, copy);
    }
    if (made.copies.count > 0)
        made.text = pool_format(pool, "%s", print_with_copies(&scratch, m, summaries, takes_gates));
    pool_free(&scratch);
    return made;
}
