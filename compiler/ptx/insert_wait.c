/* A kernel begins by reading its parameters and working out addresses, which can overlap the kernel
 * before it. So the wait goes at the end of that *prelude*: the first statements, as far as they
 * touch only registers and parameters and are in no loop. Every branch out of it gets a wait too.
 * After a wait, a thread exits if its launch has a gate that is shut. */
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
#define SHUT "%" PREPARED_PREFIX "shut"

static const char opening[] = "\n\t.reg .b32 " RELEASE ", " OPEN ";\n"
                              "\t.reg .b64 " GATE ";\n"
                              "\t.reg .pred " RELEASES ", " SHUT ";\n"
                              "\tld.param.u32 " RELEASE ", [" PREPARED_PREFIX "start];\n"
                              "\tld.param.u64 " GATE ", [" PREPARED_PREFIX "start+8];\n"
                              "\tmov.b32 " OPEN ", 1;\n"
                              "\tsetp.eq.u32 " RELEASES ", " RELEASE ", 4;\n"
                              "\t@" RELEASES " griddepcontrol.launch_dependents;\n";

static bool may_precede_wait(const struct gk_ptx_statement *s)
{
    /* A time read before the wait would be earlier than the end of the kernel before. */
    EACH_PTX_TOKEN(t, s->text)
        if (strncmp(t.at, "%clock", 6) == 0 || strncmp(t.at, "%globaltimer", 12) == 0)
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
                return label;
    return end;
}

static const char *wait_under(struct pool *pool, struct gk_ptx_span guard)
{
    int length = (int)guard.length;
    const char *both = length ? ".and" : "",
               *also = length ? pool_format(pool, ", %.*s", length, guard.at) : "",
               *only = length ? pool_format(pool, "@%.*s ", length, guard.at) : "";
    return pool_format(pool,
                       "setp.eq%1$s.u32 %4$s, %5$s, 3%2$s;\n"
                       "\tsetp.ne%1$s.u64 %6$s, %7$s, 0%2$s;\n"
                       "\t%3$sgriddepcontrol.wait;\n"
                       "\t@%4$s griddepcontrol.launch_dependents;\n"
                       "\t@%6$s ld.global.u32 %8$s, [%7$s];\n"
                       "\tsetp.eq.u32 %6$s, %8$s, 0;\n"
                       "\t@%6$s ret;\n\t",
                       both, also, only, RELEASES, RELEASE, SHUT, GATE, OPEN);
}

void insert_wait(struct pool *pool, ptx_statement_list *body)
{
    size_t end = find_end_of_prelude(body);
    ptx_statement_list made = {0};
    POOL_PUSH(pool, made, body->items[0]);
    parse_ptx_statements(pool, opening, &made);
    for (size_t i = 1; i < body->count; i++) {
        struct gk_ptx_statement s = body->items[i];
        if (i == end || (i < end && gk_ptx_is(s.opcode, "bra") &&
                         find_label(body, end, ptx_operand(&s, 0)) == end)) {
            size_t first = made.count;
            parse_ptx_statements(pool, wait_under(pool, i < end ? s.guard : ptx_span("")), &made);
            made.items[first].space = s.space;
            s.space.length = 0;
        }
        POOL_PUSH(pool, made, s);
    }
    *body = made;
}
