/* A kernel begins by reading its parameters and working out addresses, which can overlap the kernel
 * before it. So the wait goes at the end of that *prelude*: the first statements, as far as they
 * touch only registers and parameters and are in no loop. Every branch out of it gets a wait too.
 */
#include "compiler/ptx/contraction.h"
#include "compiler/ptx/prepare.h"
#include "runtime/plan/format.h"

enum { LONGEST_PRELUDE = 256 }; /* statements; looking up its labels is quadratic */

_Static_assert(GKP_RELEASE_WAITED == 3 && GKP_RELEASE_EARLY == 4 &&
                   offsetof(struct gkp_start, gate) == 8 && sizeof(struct gkp_start) == 16,
               "the PTX has these numbers");

#define RELEASE "%" PREPARED_PREFIX "release"
#define RELEASES "%" PREPARED_PREFIX "releases"
#define GATE "%" PREPARED_PREFIX "gate"
#define OPEN "%" PREPARED_PREFIX "open"
#define GATED "%" PREPARED_PREFIX "gated"
#define SHUT GATE_IS_SHUT

static const char opening[] = "\n\t.reg .b32 " RELEASE ";\n"
                              "\t.reg .pred " RELEASES ";\n"
                              "\tld.param.u32 " RELEASE ", [" PREPARED_PREFIX "start];\n";
/* It ends the first basic block. Any sooner, the kernel's own first loads would queue behind it. */
static const char early_release[] = "setp.eq.u32 " RELEASES ", " RELEASE ", 4;\n"
                                    "\t@" RELEASES " griddepcontrol.launch_dependents;\n"
                                    "\tsetp.eq.u32 " RELEASES ", " RELEASE ", 3;\n\t";
static const char wait[] = "griddepcontrol.wait;\n\t";
static const char late_release[] = "@" RELEASES " griddepcontrol.launch_dependents;\n\t";

static const char gate_opening[] = "\t.reg .b32 " OPEN ";\n"
                                   "\t.reg .b64 " GATE ";\n"
                                   "\t.reg .pred " GATED ", " SHUT ";\n"
                                   "\tld.param.u64 " GATE ", [" PREPARED_PREFIX "start+8];\n"
                                   "\tsetp.ne.u64 " GATED ", " GATE ", 0;\n";
static const char gate[] = "@" GATED " ld.global.u32 " OPEN ", [" GATE "];\n"
                           "\tsetp.eq.and.u32 " SHUT ", " OPEN ", 0, " GATED ";\n"
                           "\t@" SHUT " ret;\n\t";

static bool may_precede_wait(const struct gk_ptx_statement *s)
{
    /* A time read before the wait would be earlier than the end of the kernel before. */
    EACH_PTX_TOKEN(t, s->text)
        if (strncmp(t.at, "%clock", 6) == 0 || strncmp(t.at, "%globaltimer", 12) == 0)
            return false;
    /* The wait would come between it and its sum, which could change the rounding. */
    if (is_unrounded_product(s))
        return false;
    if (gk_ptx_is(s->opcode, "ld"))
        return gk_ptx_is(gk_ptx_next(s->opcode), ".param");
    /* All writes go through the L2 cache, so nothing in it can be stale. */
    if (gk_ptx_is(s->opcode, "prefetch"))
        return ptx_has(s, ".global") && ptx_has(s, ".L2");
    return s->kind == GK_PTX_LABEL ||
           GK_PTX_IS_ANY(s->opcode, ".reg", ".local", ".shared", ".pragma", ".loc", "bra", "mov",
                         "cvt", "cvta", "add", "sub", "mul", "mad", "fma", "div", "rem", "rcp",
                         "abs", "neg", "min", "max", "and", "or", "xor", "not", "shl", "shr", "shf",
                         "bfe", "bfi", "prmt", "lop3", "setp", "selp");
}

/* The index of the label, or `end` if it does not come before that. */
static size_t find_label(const ptx_statement_list *body, size_t end, struct gk_ptx_span name)
{
    size_t i = 0;
    while (i < end &&
           !(body->items[i].kind == GK_PTX_LABEL && ptx_equal(body->items[i].name, name)))
        i++;
    return i;
}

/* ptxas does not unroll a loop that comes straight after a release, so one instruction is left
 * between them. */
static size_t before_loop(const ptx_statement_list *body, size_t label)
{
    size_t last = label - 1;
    while (gk_ptx_is(body->items[last].opcode, ".loc"))
        last--;
    const struct gk_ptx_statement *s = &body->items[last];
    return s->kind == GK_PTX_INSTRUCTION && !gk_ptx_is(s->opcode, "bra") ? last : label;
}

/* The index of the first statement after the prelude. The closing brace ends it at the latest. */
static size_t find_end_of_prelude(const ptx_statement_list *body)
{
    size_t end = 1;
    for (size_t length = 0; may_precede_wait(&body->items[end]); end++)
        if (!gk_ptx_is(body->items[end].opcode, ".loc") && length++ == LONGEST_PRELUDE)
            break;
    /* A label that a later statement names may head a loop. */
    for (size_t label = 1; label < end; label++)
        for (size_t i = label + 1; body->items[label].kind == GK_PTX_LABEL && i < body->count; i++)
            if (ptx_find(body->items[i].text, body->items[label].name).length)
                return before_loop(body, label);
    return end;
}

static bool only_returns(const ptx_statement_list *body, struct gk_ptx_span label)
{
    size_t i = find_label(body, body->count, label);
    while (i < body->count &&
           (body->items[i].kind == GK_PTX_LABEL || gk_ptx_is(body->items[i].opcode, ".loc")))
        i++;
    return i < body->count && gk_ptx_is(body->items[i].opcode, "ret") &&
           !body->items[i].guard.length;
}

static void insert_before(struct pool *pool, const char *text, struct gk_ptx_statement *s,
                          ptx_statement_list *made)
{
    size_t first = made->count;
    parse_ptx_statements(pool, text, made);
    made->items[first].space = s->space;
    s->space.length = 0;
}

/* A branch goes through a stub after the body, which costs the other threads nothing. One that only
 * returns waits in place: after an early exit ptxas still uses uniform registers, and after a
 * branch it does not. */
void insert_wait(struct pool *pool, ptx_statement_list *body, bool releases, bool takes_gate)
{
    size_t end = find_end_of_prelude(body), closing = body->count - 1;
    while (!gk_ptx_is(body->items[closing].text, "}"))
        closing--;
    const char *waiting = pool_format(pool, "%s%s%s", wait, releases ? late_release : "",
                                      takes_gate ? gate : ""),
               *stubs = "";
    ptx_statement_list made = {0};
    POOL_PUSH(pool, made, body->items[0]);
    parse_ptx_statements(
        pool, pool_format(pool, "%s%s", releases ? opening : "\n", takes_gate ? gate_opening : ""),
        &made);
    bool has_released = !releases;
    for (size_t i = 1; i < body->count; i++) {
        struct gk_ptx_statement s = body->items[i];
        bool leaves = i < end && gk_ptx_is(s.opcode, "bra") &&
                      find_label(body, end, ptx_operand(&s, 0)) == end;
        if (!has_released && (i == end || gk_ptx_is(s.opcode, "bra"))) {
            insert_before(pool, early_release, &s, &made);
            has_released = true;
        }
        if (i == end) {
            insert_before(pool, waiting, &s, &made);
        } else if (leaves && only_returns(body, ptx_operand(&s, 0))) {
            insert_before(pool,
                          pool_format(pool, "%s%.*s griddepcontrol.wait;\n\t",
                                      s.guard.length ? "@" : "", (int)s.guard.length, s.guard.at),
                          &s, &made);
        } else if (leaves) {
            struct gk_ptx_span target = ptx_operand(&s, 0);
            const char *stub = pool_format(pool, "$" PREPARED_PREFIX "stub%zu", i);
            stubs = pool_format(pool, "%s%s:\n\t%sbra %.*s;\n", stubs, stub, waiting,
                                (int)target.length, target.at);
            ptx_replace(pool, &s, target, stub);
        }
        if (i == closing && *stubs)
            parse_ptx_statements(pool, pool_format(pool, "\n\tret;\n%s", stubs), &made);
        POOL_PUSH(pool, made, s);
    }
    *body = made;
}
