/* Finds what a kernel needs to be a member, or why it cannot be one. */
#include "compiler/ptx/members.h"

#include "compiler/base/text.h"
#include "compiler/ptx/contraction.h"
#include "compiler/ptx/prepare.h"
#include "runtime/plan/merges.h"

/* Code often relies on more alignment than it declares. */
enum { LEAST_ALIGNMENT = 16 };
enum { MOST_COPIES = 4 };
enum { MOST_STATEMENTS = 20000, MOST_COPIED_BYTES = 4096, MOST_SHARED_BYTES = 1 << 20 };

struct survey {
    struct pool *pool;
    struct ptx_member *member;
    bool *has_function, *has_variable; /* by index in the module */
    VECTOR(struct ptx_variable) shared;
    size_t statements;
    uint64_t copied_bytes;
};

static void object(struct survey *s, bool holds, const char *obstacle)
{
    if (holds && !s->member->obstacle)
        s->member->obstacle = obstacle;
}

static bool begins_with(struct gk_ptx_span token, const char *prefix)
{
    return token.length >= strlen(prefix) && memcmp(token.at, prefix, strlen(prefix)) == 0;
}

static bool is_used_elsewhere(const struct ptx_function *f, const struct gk_ptx_statement *s)
{
    struct gk_ptx_span result = ptx_operand(s, 0);
    EACH(other, f->body)
        if (other != s && other->kind == GK_PTX_INSTRUCTION &&
            (*result.at == '{' || ptx_find(other->text, result).length))
            return true;
    return false;
}

/* An atomic that changes memory in each pass, as by taking a ticket or by retrying with the value
 * that it last saw, makes progress by itself. */
static bool may_leave_unchanged(const struct ptx_function *f, const struct gk_ptx_statement *atom)
{
    struct gk_ptx_span value = ptx_operand(atom, 2);
    if (!ptx_has(atom, ".cas"))
        return ptx_has(atom, ".exch") || GK_PTX_IS_ANY(value, "0", "-1", "0f00000000");
    /* The value that it expects must be a copy of its own result. */
    for (int step = 0; step < MOST_COPIES; step++) {
        struct gk_ptx_span copy = value;
        EACH(s, f->body)
            if (gk_ptx_is(s->opcode, "mov") && ptx_equal(ptx_operand(s, 0), copy))
                value = ptx_operand(s, 1);
        if (ptx_equal(value, ptx_operand(atom, 0)))
            return false;
    }
    return true;
}

/* Whether, in a loop, it could be how one block waits for another. */
static bool may_poll(const struct ptx_function *f, const struct gk_ptx_statement *s)
{
    if (!GK_PTX_IS_ANY(s->opcode, "membar", "fence", "ld", "atom") || ptx_has(s, ".cta") ||
        ptx_has(s, ".shared") || ptx_has(s, ".local"))
        return false;
    if (GK_PTX_IS_ANY(s->opcode, "membar", "fence"))
        return !ptx_has(s, ".proxy");
    return gk_ptx_is(s->opcode, "atom") ? is_used_elsewhere(f, s) && may_leave_unchanged(f, s)
                                        : ptx_has(s, ".volatile") || ptx_has(s, ".acquire") ||
                                              ptx_has(s, ".relaxed") || ptx_has(s, ".cv");
}

/* Each statement of a loop lies between a label and a later branch to it. All of a called function
 * counts as being in a loop. */
static bool may_wait_for_blocks(const struct ptx_function *f)
{
    struct pool pool = {0};
    struct string_set labels = {0};
    size_t labels_before_poll = 0;
    bool waits = false;
    EACH(s, f->body) {
        if (s->kind == GK_PTX_LABEL) {
            add_to_set(&pool, &labels, s->name.at, s->name.length);
        } else if (gk_ptx_is(s->opcode, "bra")) {
            struct gk_ptx_span target = ptx_operand(s, 0);
            waits |= is_in_set(&labels, target.at, target.length) &&
                     add_to_set(&pool, &labels, target.at, target.length) < labels_before_poll;
        } else if (gk_ptx_is(s->opcode, "brx")) {
            waits |= labels_before_poll > 0;
        } else if ((!f->is_kernel || labels.texts.count > labels_before_poll) && may_poll(f, s)) {
            waits |= !f->is_kernel;
            labels_before_poll = labels.texts.count;
        }
    }
    pool_free(&pool);
    return waits;
}

static void note_special_register(struct survey *s, const struct ptx_function *f,
                                  const struct gk_ptx_statement *statement, struct gk_ptx_span t)
{
    if (GK_PTX_IS_ANY(t, "%tid", "%ntid", "%ctaid", "%nctaid")) {
        object(s, !f->is_kernel,
               "a function that it calls, and that is not inlined, reads its thread's or its "
               "block's index");
        object(s, gk_ptx_is(statement->opcode, "mov") && ptx_has(statement, ".u16"),
               "it reads an index as 16 bits");
    }
    object(s, begins_with(t, "%envreg"), "it uses its grid as a cooperative group");
    object(s,
           begins_with(t, "%cluster") || begins_with(t, "%ncluster") ||
               gk_ptx_is(t, "%is_explicit_cluster"),
           "it uses clusters");
    object(s,
           GK_PTX_IS_ANY(t, "%gridid", "%dynamic_smem_size", "%total_smem_size", "%aggr_smem_size",
                         "%current_graph_exec"),
           "it asks about its own launch");
}

static void note_variable(struct survey *s, const struct ptx_function *f,
                          const struct ptx_variable *v)
{
    const struct ptx_module *m = s->member->module;
    bool is_shared = gk_ptx_is(v->space, ".shared");
    object(s, is_shared && !f->is_kernel,
           "a function that it calls, and that is not inlined, names shared memory");
    if (s->has_variable[v - m->variables.items])
        return;
    s->has_variable[v - m->variables.items] = true;
    if (is_shared) {
        POOL_PUSH(s->pool, s->shared, *v);
        return;
    }
    object(s, v->is_extern || ptx_has(v->declaration, ".managed"),
           "it uses a variable that other code shares");
    object(s, (s->copied_bytes += v->bytes) > MOST_COPIED_BYTES,
           "it uses tables that are too large to copy");
    EACH_PTX_TOKEN(t, v->value)
        object(s, gk_ptx_is_name(t), "it uses a variable that holds an address");
    POOL_PUSH(s->pool, s->member->variables, v);
}

/* A register will stand for the name, so it must be used where one can. */
static bool note_tensor(struct survey *s, const struct ptx_function *f,
                        const struct gk_ptx_statement *statement, struct gk_ptx_span t)
{
    EACH(v, s->member->tensors) {
        if (!ptx_equal((*v)->name, t))
            continue;
        bool is_address = t.at[-1] == '[',
             is_wide = ptx_has(statement, ".u64") || ptx_has(statement, ".b64");
        object(
            s, !f->is_kernel,
            "a function that it calls, and that is not inlined, names a variable of its library");
        object(s, !is_address && !(is_wide && *gk_ptx_next(t).at == ';'),
               "it uses a variable in an unusual way");
        return true;
    }
    return false;
}

static void note_name(struct survey *s, const struct ptx_function *f,
                      const struct gk_ptx_statement *statement, struct gk_ptx_span t)
{
    const struct ptx_module *m = s->member->module;
    const struct ptx_variable *v = find_ptx_variable(m, t);
    const struct ptx_function *named = find_ptx_function(m, t);
    if (v) {
        object(s, statement->kind != GK_PTX_INSTRUCTION, "a name in it hides a variable");
        if (!note_tensor(s, f, statement, t))
            note_variable(s, f, v);
    } else if (named && !s->has_function[named - m->functions.items]) {
        s->has_function[named - m->functions.items] = true;
        POOL_PUSH(s->pool, s->member->functions, named);
    }
    object(s, named && !(gk_ptx_is(statement->opcode, "call") && ptx_callee(statement).at == t.at),
           "it takes the address of a function");
    if (f->is_kernel)
        EACH(p, f->parameters)
            object(s,
                   ptx_equal(p->name, t) && !gk_ptx_is(statement->opcode, "ld") &&
                       !(GK_PTX_IS_ANY(statement->opcode, "mov", "cvta") &&
                         (ptx_has(statement, ".u64") || ptx_has(statement, ".b64"))),
                   "it uses a parameter in an unusual way");
}

static void note_call(struct survey *s, const struct gk_ptx_statement *call)
{
    struct gk_ptx_span callee = ptx_callee(call);
    if (find_ptx_function(s->member->module, callee))
        return;
    object(s, !GK_PTX_IS_ANY(callee, "vprintf", "__assertfail", "malloc", "free"),
           "it calls through a pointer, or into the device runtime");
    EACH(known, s->member->externals)
        if (ptx_equal((*known)->name, callee))
            return;
    EACH(other, s->member->module->statements)
        if (gk_ptx_is(other->opcode, ".func") && ptx_equal(other->name, callee)) {
            POOL_PUSH(s->pool, s->member->externals, other);
            return;
        }
}

static void survey_function(struct survey *s, const struct ptx_function *f)
{
    object(s, (s->statements += f->body.count) > MOST_STATEMENTS, "its code is too long");
    if (s->member->obstacle)
        return;
    EACH(statement, f->body) {
        if (gk_ptx_is(statement->opcode, ".loc"))
            continue;
        object(s,
               GK_PTX_IS_ANY(statement->opcode, ".global", ".const") ||
                   (gk_ptx_is(statement->opcode, ".shared") && !f->is_kernel),
               "a function of it has a static variable");
        object(s,
               GK_PTX_IS_ANY(statement->opcode, "mapa", "getctarank", "clusterlaunchcontrol") ||
                   (gk_ptx_is(statement->opcode, "barrier") && ptx_has(statement, ".cluster")),
               "it uses clusters");
        if (gk_ptx_is(statement->opcode, ".shared"))
            POOL_PUSH(s->pool, s->shared, parse_ptx_variable(statement));
        if (gk_ptx_is(statement->opcode, "call"))
            note_call(s, statement);
        EACH_PTX_TOKEN(t, statement->text)
            if (*t.at == '%')
                note_special_register(s, f, statement, t);
            else if (t.at != statement->opcode.at && gk_ptx_is_name(t))
                note_name(s, f, statement, t);
    }
    enum contraction contraction = find_contraction(s->member->module, f);
    s->member->contracts |= contraction != NOTHING_TO_CONTRACT;
    object(s, contraction == CONTRACTION_VARIES,
           "the assembler might round a product of its arguments differently there; fmaf or "
           "__fmul_rn would settle that");
    object(s, may_wait_for_blocks(f),
           "it may wait for other blocks, which a merged launch might have no room to start");
}

/* The variables with no size all stand for the dynamic part, which comes last. */
static void lay_out_shared(struct survey *s)
{
    struct ptx_member *member = s->member;
    uint64_t end = 0;
    member->shared_alignment = LEAST_ALIGNMENT;
    EACH(v, s->shared) {
        member->shared_alignment = MAX(member->shared_alignment, v->alignment);
        if (v->bytes == 0)
            continue;
        end = gk_align_up(end, MAX(v->alignment, LEAST_ALIGNMENT));
        POOL_PUSH(s->pool, member->shared, (struct shared_variable){v->name, (uint32_t)end});
        end = MIN(end + MIN(v->bytes, MOST_SHARED_BYTES), MOST_SHARED_BYTES);
    }
    member->dynamic_offset = (uint32_t)gk_align_up(end, member->shared_alignment);
    EACH(v, s->shared)
        if (v->bytes == 0)
            POOL_PUSH(s->pool, member->shared,
                      (struct shared_variable){v->name, member->dynamic_offset});
}

struct ptx_member survey_member(struct pool *pool, const struct ptx_module *m, const char *symbol,
                                const string_list *tensors)
{
    struct ptx_member member = {m, find_ptx_function(m, ptx_span(symbol)), .name = symbol};
    struct survey s = {pool, &member, POOL_ARRAY(pool, bool, m->functions.count),
                       .has_variable = POOL_ARRAY(pool, bool, m->variables.count)};
    object(&s, !member.kernel, "gkc does not have its PTX");
    object(&s, !can_take_copies(m), "it is built for debugging");
    object(&s, m->suffix, "it is built for just one kind of GPU");
    object(&s, m->target < FIRST_RETARGETABLE, "it is built for GPUs whose warps keep in step");
    if (member.obstacle)
        return member;
    object(&s, member.kernel->bounds.needs_cluster || member.kernel->bounds.cluster[0],
           "it uses clusters");
    EACH(p, member.kernel->parameters)
        object(&s, p->alignment > GK_RECORD_ALIGNMENT,
               "a parameter of it is aligned to more than 16 bytes");
    EACH(tensor, *tensors) {
        const struct ptx_variable *v = find_ptx_variable(m, ptx_span(*tensor));
        object(&s, !v, "it uses a variable that other code shares");
        POOL_PUSH(pool, member.tensors, v);
    }
    survey_function(&s, member.kernel);
    for (size_t i = 0; i < member.functions.count; i++)
        survey_function(&s, member.functions.items[i]);
    lay_out_shared(&s);
    return member;
}
