/* A load of a parameter's bytes becomes a load from memory. A fed copy loads all its words into
 * registers as it begins, and takes them from there. Where neither can be done in place, the
 * parameter moves to local memory, and is completed there.
 *
 * For a grid, the copy is launched in one dimension. Each real block stands for the *virtual* block
 * of its number, if the grid has one, and in a copy that loops, for every so many after that. */
#include "compiler/ptx/loading.h"

#include "compiler/ptx/prepare.h"

enum { FIRST_WITH_FREE_THREADS = 70, FIRST_ALIGNMENT_OF_MAPS = 64 };

struct rewriting {
    struct pool *pool;
    const struct ptx_module *module;
    const struct ptx_function *kernel;
    const struct loading *loading;
    ptx_statement_list body;
    string_list prologue;

    bool *is_moved;       /* by parameter: to local memory */
    bool moves_addresses; /* so is every parameter whose address is taken */
    bool can_loop, has_barriers, has_shared;
};

#define EMIT(r, ...) POOL_PUSH((r)->pool, (r)->prologue, pool_format((r)->pool, __VA_ARGS__))

/* Where an `ld.param` reads: a name or a register, and an offset. */
struct address {
    struct gk_ptx_span operand, base;
    uint32_t offset, size;
};

static bool reads_parameter(const struct gk_ptx_statement *s, struct address *a)
{
    if (!gk_ptx_is(s->opcode, "ld") || !ptx_has(s, ".param"))
        return false;
    a->operand = ptx_operand(s, 1);
    a->base = gk_ptx_token(a->operand.at + 1);
    struct gk_ptx_span sign = gk_ptx_next(a->base);
    a->offset = *sign.at == '+' ? (uint32_t)strtoul(sign.at + 1, NULL, 0) : 0;
    a->size = ptx_has(s, ".v4") ? 4 : ptx_has(s, ".v2") ? 2 : 1;
    EACH_PTX_TOKEN(t, s->text)
        if (parse_ptx_type(t).bits)
            a->size *= parse_ptx_type(t).bits / 8U;
    return true;
}

/* The index of the load that has any of those bytes, or -1. */
static int find_load(const struct rewriting *r, uint32_t parameter, const struct address *a)
{
    EACH(load, r->loading->loads)
        if (load->parameter == parameter && a->offset < load->offset + load->size &&
            load->offset < a->offset + a->size)
            return (int)(load - r->loading->loads.items);
    return -1;
}

static bool can_redirect(const struct rewriting *r, const struct gk_ptx_statement *s,
                         const struct address *a, const struct ptx_load *load)
{
    return a->offset >= load->offset && a->offset + a->size <= load->offset + load->size &&
           !(r->loading->is_fed &&
             (a->offset > load->offset || ptx_has(s, ".v2") || ptx_has(s, ".v4")));
}

/* Returns false if a parameter would have to move that cannot. */
static bool choose_moves(struct rewriting *r)
{
    const ptx_variable_list *parameters = &r->kernel->parameters;
    bool *is_taken = POOL_ARRAY(r->pool, bool, parameters->count);
    r->is_moved = POOL_ARRAY(r->pool, bool, parameters->count);
    for (uint32_t i = 0; i < parameters->count; i++)
        EACH(s, r->body) {
            struct address a;
            if (!ptx_find(s->text, parameters->items[i].name).length)
                continue;
            bool is_read = reads_parameter(s, &a);
            int load = is_read ? find_load(r, i, &a) : -1;
            is_taken[i] |= !is_read;
            r->is_moved[i] |= load >= 0 && !can_redirect(r, s, &a, &r->loading->loads.items[load]);
        }
    EACH(load, r->loading->loads)
        r->moves_addresses |= is_taken[load->parameter];
    for (uint32_t i = 0; r->moves_addresses && i < parameters->count; i++) {
        /* The hardware reads a tensor map only from the parameters or from global memory. */
        if (is_taken[i] && parameters->items[i].alignment >= FIRST_ALIGNMENT_OF_MAPS)
            return false;
        r->is_moved[i] |= is_taken[i];
    }
    return true;
}

static void copy_bytes(struct rewriting *r, const char *space, const char *from, uint32_t to,
                       uint32_t offset, uint64_t size, uint32_t alignment)
{
    uint32_t step = MIN(MAX(alignment, 1), 8);
    for (uint32_t at = 0; at < size; at += step)
        EMIT(r,
             "ld.%s.u%u %%gkc_own_word, [%s+%u]; st.local.u%u [gkc_moved_%u+%u], %%gkc_own_word;",
             space, 8 * step, from, at, 8 * step, to, offset + at);
}

static void load_values(struct rewriting *r)
{
    const ptx_variable_list *parameters = &r->kernel->parameters;
    EMIT(r, ".reg .b64 %%gkc_own_word, %%gkc_from<%zu>; .reg .b32 %%gkc_own_half;",
         r->loading->loads.count + 1);
    for (uint32_t i = 0; i < parameters->count; i++) {
        const struct ptx_variable *p = &parameters->items[i];
        if (!r->is_moved[i])
            continue;
        EMIT(r, ".local .align %u .b8 gkc_moved_%u[%llu];", MAX(p->alignment, 16), i,
             (unsigned long long)p->bytes);
        copy_bytes(r, "param", pool_copy(r->pool, p->name.at, p->name.length), i, 0, p->bytes,
                   p->alignment);
    }
    for (size_t i = 0; i < r->loading->loads.count; i++) {
        const struct ptx_load *load = &r->loading->loads.items[i];
        const char *from = pool_format(r->pool, "%%gkc_from%zu", i);
        if (r->loading->is_fed)
            EMIT(r, "ld.param.u64 %s, [gkc_words]; add.u64 %s, %s, %zu;", from, from, from, 8 * i);
        else
            EMIT(r, "ld.param.u64 %s, [gkc_address_%zu];", from, i);
        if (!r->loading->is_fed) {
            if (r->is_moved[load->parameter])
                copy_bytes(r, "global", from, load->parameter, load->offset, load->size,
                           load->size);
            continue;
        }
        const struct gk_ptx_span name = parameters->items[load->parameter].name;
        EMIT(r, "ld.global.u64 %s, [%s];", from, from);
        if (load->is_added)
            EMIT(r, "ld.param.u64 %%gkc_own_word, [%.*s+%u]; add.u64 %s, %s, %%gkc_own_word;",
                 (int)name.length, name.at, load->offset, from, from);
        if (r->is_moved[load->parameter])
            EMIT(r, "st.local.u%u [gkc_moved_%u+%u], %s;", 8 * load->size, load->parameter,
                 load->offset, from);
    }
}

/* The results of calls are read with `ld.param` too. */
static bool is_declared_parameter(const struct rewriting *r, struct gk_ptx_span name)
{
    EACH(p, r->kernel->parameters)
        if (ptx_equal(p->name, name))
            return true;
    for (size_t i = 0; *name.at != '%' && i < r->body.count; i++)
        if (gk_ptx_is(r->body.items[i].opcode, ".param") && ptx_equal(r->body.items[i].name, name))
            return true;
    return false;
}

/* `.param` may be written `.param::entry`. */
static void change_space(struct rewriting *r, struct gk_ptx_statement *s, const char *space)
{
    struct gk_ptx_span old = ptx_find(s->text, ptx_span(".param"));
    old.length += strncmp(old.at + old.length, "::entry", 7) == 0 ? 7 : 0;
    ptx_replace(r->pool, s, old, space);
}

static struct gk_ptx_span from_opcode(const struct gk_ptx_statement *s)
{
    return (struct gk_ptx_span){s->opcode.at, (size_t)(s->text.at + s->text.length - s->opcode.at)};
}

/* Like `ld`, `cvt` extends an integer to the width of its register. */
static void take_from_register(struct rewriting *r, struct gk_ptx_statement *s, uint32_t size,
                               int load)
{
    struct gk_ptx_span to = ptx_operand(s, 0);
    bool is_signed = ptx_has(s, ".s8") || ptx_has(s, ".s16") || ptx_has(s, ".s32");
    const char *target = pool_copy(r->pool, to.at, to.length),
               *head = size == 8 ? pool_format(r->pool, "mov.b64 %s", target)
                       : ptx_has(s, ".f32")
                           ? pool_format(r->pool, "mov.b64 {%s, %%gkc_own_half}", target)
                           : pool_format(r->pool, "cvt.%c%u.u64 %s", is_signed ? 's' : 'u',
                                         8 * size, target);
    ptx_replace(r->pool, s, from_opcode(s), pool_format(r->pool, "%s, %%gkc_from%d;", head, load));
}

static void redirect(struct rewriting *r, struct gk_ptx_statement *s)
{
    struct address a;
    bool is_read = reads_parameter(s, &a),
         is_local =
             r->moves_addresses && (is_read ? !is_declared_parameter(r, a.base)
                                            : gk_ptx_is(s->opcode, "cvta") && ptx_has(s, ".param"));
    for (uint32_t i = 0; i < r->kernel->parameters.count; i++) {
        struct gk_ptx_span name = ptx_find(s->text, r->kernel->parameters.items[i].name);
        int load = name.length && is_read ? find_load(r, i, &a) : -1;
        if (name.length && r->is_moved[i]) {
            ptx_replace(r->pool, s, name, pool_format(r->pool, "gkc_moved_%u", i));
            is_local |= is_read;
        } else if (load >= 0 && r->loading->is_fed) {
            take_from_register(r, s, a.size, load);
        } else if (load >= 0) {
            ptx_replace(r->pool, s, a.operand,
                        pool_format(r->pool, "[%%gkc_from%d+%u]", load,
                                    a.offset - r->loading->loads.items[load].offset));
            change_space(r, s, ".global");
        }
    }
    if (is_local)
        change_space(r, s, ".local");
}

static bool is_plain_barrier(const struct gk_ptx_statement *s)
{
    return GK_PTX_IS_ANY(s->opcode, "bar", "barrier") && ptx_has(s, ".sync") &&
           !ptx_has(s, ".warp") && !ptx_has(s, ".cluster") && gk_ptx_is(ptx_operand(s, 0), "0") &&
           !ptx_operand(s, 1).length;
}

/* Whether a thread waits here for others, which count as having arrived once they have exited. */
static bool waits_for_threads(const struct gk_ptx_statement *s)
{
    return GK_PTX_IS_ANY(s->opcode, "bar", "barrier", "mbarrier", "shfl", "vote", "match", "redux",
                         "elect", "cp") ||
           ptx_has(s, ".sync") || ptx_has(s, ".aligned");
}

/* Looks through the kernel and all that it calls. Returns false if a block could learn its real
 * place in the grid. */
static bool survey(struct rewriting *r, const struct ptx_function *f, bool *is_seen)
{
    bool is_kernel = f == r->kernel;
    is_seen[f - r->module->functions.items] = true;
    EACH(s, f->body) {
        bool has_place = ptx_has(s, "%ctaid") || ptx_has(s, "%nctaid");
        if ((has_place && (!is_kernel || ptx_has(s, ".u16"))) ||
            (s->kind == GK_PTX_INSTRUCTION && memmem(s->text.at, s->text.length, "cluster", 7) &&
             !ptx_has(s, ".param") && !ptx_has(s, ".shared")))
            return false;
        r->has_barriers |= is_plain_barrier(s);
        r->has_shared |= ptx_has(s, ".shared");
        r->can_loop &= r->loading->is_uniform || (is_kernel && is_plain_barrier(s)) ||
                       !(waits_for_threads(s) || (!is_kernel && gk_ptx_is(s->opcode, "exit")));
        if (!gk_ptx_is(s->opcode, "call"))
            continue;
        const struct ptx_function *callee = find_ptx_function(r->module, ptx_callee(s));
        if (callee ? !is_seen[callee - r->module->functions.items] && !survey(r, callee, is_seen)
                   : !GK_PTX_IS_ANY(ptx_callee(s), "vprintf", "__assertfail", "malloc", "free"))
            return false;
    }
    return true;
}

/* In a merged launch, a register with the name of one of the dispatcher's would hide that one. */
static const char grid_registers[] =
    ".reg .v4 .u32 %gkc_own_ctaid, %gkc_own_nctaid;\n"
    ".reg .b64 %gkc_x, %gkc_y, %gkc_z, %gkc_blocks, %gkc_own_block, %gkc_step, %gkc_own_rest;\n"
    ".reg .b32 %gkc_real;\n"
    ".reg .pred %gkc_own_test, %gkc_vote;";

static const char grid_loads[] =
    "ld.global.u64 %gkc_x, [%gkc_own_rest]; cvt.u32.u64 %gkc_own_nctaid.x, %gkc_x;\n"
    "ld.global.u64 %gkc_y, [%gkc_own_rest+8]; cvt.u32.u64 %gkc_own_nctaid.y, %gkc_y;\n"
    "ld.global.u64 %gkc_z, [%gkc_own_rest+16]; cvt.u32.u64 %gkc_own_nctaid.z, %gkc_z;\n"
    "mul.lo.u64 %gkc_blocks, %gkc_x, %gkc_y; mul.lo.u64 %gkc_blocks, %gkc_blocks, %gkc_z;\n"
    "mov.u32 %gkc_real, %nctaid.x; cvt.u64.u32 %gkc_step, %gkc_real;\n"
    "mov.u32 %gkc_real, %ctaid.x; cvt.u64.u32 %gkc_own_block, %gkc_real;\n"
    "setp.ge.u64 %gkc_own_test, %gkc_own_block, %gkc_blocks;";

/* Blocks that the grid lacks leave at once, but a launch must not end before it has waited. */
static const char first_block_waits[] = "setp.eq.and.u32 %gkc_vote, %gkc_real, 0, %gkc_own_test;\n"
                                        "@%gkc_vote griddepcontrol.wait;";

static const char grid_prologue[] =
    "@%gkc_own_test ret;\n"
    "$gkc_block: mov.pred %gkc_vote, 0;\n"
    "cvt.u32.u64 %gkc_own_ctaid.x, %gkc_own_block; mov.u32 %gkc_own_ctaid.y, 0; mov.u32 "
    "%gkc_own_ctaid.z, 0;\n"
    "setp.lt.u64 %gkc_own_test, %gkc_own_block, %gkc_x; @%gkc_own_test bra.uni $gkc_body;\n"
    "div.u64 %gkc_own_rest, %gkc_own_block, %gkc_x; cvt.u32.u64 %gkc_real, %gkc_own_rest;\n"
    "div.u32 %gkc_own_ctaid.z, %gkc_real, %gkc_own_nctaid.y; rem.u32 %gkc_own_ctaid.y, %gkc_real, "
    "%gkc_own_nctaid.y;\n"
    "mul.lo.u32 %gkc_real, %gkc_real, %gkc_own_nctaid.x; sub.u32 %gkc_own_ctaid.x, "
    "%gkc_own_ctaid.x, "
    "%gkc_real;\n"
    "$gkc_body:";

static bool needs_votes(const struct rewriting *r)
{
    return !r->loading->is_uniform && (r->has_barriers || r->has_shared);
}

/* A thread that has finished its virtual block goes on arriving at the barrier, as one that has
 * exited would, until all have finished. Each barrier is a vote on that. */
static const char *loop_epilogue(const struct rewriting *r)
{
    return pool_format(
        r->pool, "%s%s%s",
        "$gkc_next:\n"
        "add.u64 %gkc_own_block, %gkc_own_block, %gkc_step;\n"
        "setp.ge.u64 %gkc_own_test, %gkc_own_block, %gkc_blocks; @%gkc_own_test ret;\n",
        r->loading->is_uniform && r->has_shared ? "barrier.sync 0;\n"
        : needs_votes(r)                        ? "$gkc_wait:\n"
                                                  "barrier.red.and.pred %gkc_vote, 0, 1; @!%gkc_vote bra $gkc_wait;\n"
                                                : "",
        "bra $gkc_block;\n");
}

static void virtualise(struct rewriting *r, bool loops)
{
    static const char *const names[][2] = {{"%ctaid", "%gkc_own_ctaid"},
                                           {"%nctaid", "%gkc_own_nctaid"}};
    ptx_statement_list body = {0};
    EACH(s, r->body) {
        for (size_t i = 0; i < COUNT_OF(names); i++)
            while (ptx_has(s, names[i][0]))
                ptx_replace(r->pool, s, ptx_find(s->text, ptx_span(names[i][0])), names[i][1]);
        struct gk_ptx_span rest = from_opcode(s);
        bool votes = loops && needs_votes(r) && is_plain_barrier(s);
        if (votes)
            ptx_replace(r->pool, s, rest, "barrier.red.and.pred %gkc_vote, 0, 0;");
        else if (loops && GK_PTX_IS_ANY(s->opcode, "ret", "exit") && !ptx_has(s, GATE_IS_SHUT))
            ptx_replace(r->pool, s, rest, "bra $gkc_next;");
        POOL_PUSH(r->pool, body, *s);
        /* This is never taken. Without it ptxas drops the result, even for those lanes of the warp
         * that wait in the epilogue. */
        if (votes)
            parse_ptx_statements(r->pool, " @%gkc_vote trap;", &body);
    }
    r->body = body;
}

/* The parameter list is written anew, and all that follows it up to the body is kept. */
static const char *write_head(const struct rewriting *r, const char *symbol)
{
    const struct ptx_function *f = r->kernel;
    const struct loading *l = r->loading;
    const char *start = f->name.at + f->name.length,
               *end = f->parameters_end ? f->parameters_end : start, *split = end, *added = "";
    for (size_t i = 0; !l->is_fed && i < l->loads.count; i++)
        added = pool_format(r->pool, "%s, .param .u64 gkc_address_%zu", added, i);
    added = pool_format(r->pool, "%s%s", added,
                        l->is_fed       ? ", .param .u64 gkc_words"
                        : l->loads_grid ? ", .param .u64 gkc_address_grid"
                                        : "");
    if (l->parameter_count == 0)
        added = pool_format(r->pool, "%s%s", added + 2, f->parameters.count ? ", " : "");
    if (f->parameters.count > l->parameter_count)
        split = l->parameter_count ? memrchr(start, ',', (size_t)(end - start))
                                   : strchr(start, '(') + 1;
    return pool_format(r->pool, "\n.visible .entry %s%.*s%s%s%s%.*s{\n", symbol,
                       (int)(split - start), start, f->parameters_end ? "" : "(", added,
                       f->parameters_end ? "" : ")", (int)(f->body.items[0].text.at - split),
                       split);
}

static bool can_be_copied(const struct rewriting *r)
{
    const struct loading *l = r->loading;
    if (r->kernel->parameters.count != l->parameter_count + l->must_wait)
        return false;
    EACH(load, l->loads)
        if (load->offset + load->size > r->kernel->parameters.items[load->parameter].bytes)
            return false;
    /* A copied variable would be another variable. */
    EACH(s, r->kernel->body)
        if (GK_PTX_IS_ANY(s->opcode, ".global", ".const"))
            return false;
    return can_take_copies(r->module);
}

const char *write_loading_copy(struct pool *pool, const struct ptx_module *m, const char *original,
                               const char *symbol, const struct loading *loading, bool *loops)
{
    struct rewriting r = {pool, m, find_ptx_function(m, ptx_span(original)), loading,
                          .can_loop = true};
    *loops = false;
    if (!r.kernel || !can_be_copied(&r))
        return NULL;
    POOL_APPEND(pool, r.body, r.kernel->body.items + 1, r.kernel->body.count - 2);
    if (!choose_moves(&r))
        return NULL;
    if (loading->loads_grid) {
        if (r.kernel->bounds.needs_cluster || r.kernel->bounds.cluster[0] ||
            !survey(&r, r.kernel, POOL_ARRAY(pool, bool, m->functions.count)))
            return NULL;
        *loops = r.can_loop &&
                 !(needs_votes(&r) && (loading->is_bounded || m->target < FIRST_WITH_FREE_THREADS));
        if (!*loops && !loading->is_bounded)
            return NULL;
    }
    EMIT(&r, "%s", write_head(&r, symbol));
    if (loading->must_wait && !loading->loads_early)
        EMIT(&r, "griddepcontrol.wait;");
    load_values(&r);
    EACH(s, r.body)
        redirect(&r, s);
    if (loading->loads_grid) {
        EMIT(&r,
             "%s ld.param.u64 %%gkc_own_rest, [%s]; add.u64 %%gkc_own_rest, %%gkc_own_rest, %zu;",
             grid_registers, loading->is_fed ? "gkc_words" : "gkc_address_grid",
             loading->is_fed ? 8 * loading->loads.count : 0);
        EMIT(&r, "%s\n%s\n%s", grid_loads,
             loading->must_wait && loading->loads_early ? first_block_waits : "", grid_prologue);
        virtualise(&r, *loops);
    }
    EMIT(&r, "%s\n%s}", print_ptx(pool, &r.body), *loops ? loop_epilogue(&r) : "");
    ptx_statement_list all = {0};
    EACH(line, r.prologue)
        parse_ptx_statements(pool, pool_format(pool, "%s\n", *line), &all);
    return print_ptx(pool, &all);
}
