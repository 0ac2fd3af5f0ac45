/* A kernel begins by reading its parameters and working out addresses, which can overlap the kernel
 * before it. So the wait goes at the end of that *prelude*: the first statements, as far as they
 * touch only registers and parameters and are in no loop. Every way out of it gets one. */
#include "compiler/ptx/prepare.h"
#include "compiler/ptx/tokens.h"
#include "runtime/plan/format.h"

enum { LONGEST_PRELUDE = 256 }; /* statements; looking up its labels is quadratic */

_Static_assert(GKP_RELEASE_WAITED == 3 && GKP_RELEASE_EARLY == 4, "the PTX has their numbers");

#define RELEASE "%" PREPARED_PREFIX "release"
#define RELEASES "%" PREPARED_PREFIX "releases"

static const char opening[] = "\n\t.reg .b32 " RELEASE ";\n"
                              "\t.reg .pred " RELEASES ";\n"
                              "\tld.param.u32 " RELEASE ", [" PREPARED_PREFIX "release];\n"
                              "\tsetp.eq.u32 " RELEASES ", " RELEASE ", 4;\n"
                              "\t@" RELEASES " griddepcontrol.launch_dependents;\n";

struct statement {
    const char *start;
    struct tokens guard; /* `!%p1` of `@!%p1`; empty without one */
    struct tokens label; /* that it is, or that it branches to */
    enum { PLAIN, LABEL, BRANCH, END } kind;
};

static bool keeps_to_registers(struct tokens t)
{
    struct tokens next = t;
    advance(&next);
    if (is(&t, "ld"))
        return is(&next, ".param");
    /* All writes go through the L2 cache, so nothing in it can be stale. */
    if (is(&t, "prefetch") && is(&next, ".global")) {
        advance(&next);
        return is(&next, ".L2");
    }
    return IS_ANY(&t, ".reg", ".local", ".shared", ".pragma", "mov", "cvt", "cvta", "add", "sub",
                  "mul", "mad", "fma", "div", "rem", "rcp", "abs", "neg", "min", "max", "and", "or",
                  "xor", "not", "shl", "shr", "shf", "bfe", "bfi", "prmt", "lop3", "setp", "selp");
}

/* Leaves `t` at the next one, unless this is the END of the prelude. */
static struct statement read_statement(struct tokens *t)
{
    while (is(t, ".loc")) {
        t->length = strcspn(t->at, "\n");
        advance(t);
    }
    struct statement s = {t->at, .kind = PLAIN};
    if (is(t, "@")) {
        advance(t);
        s.guard = *t;
        if (is(t, "!"))
            advance(t);
        s.guard.length = (size_t)(t->at + t->length - s.guard.at);
        advance(t);
    }
    struct tokens first = *t;
    advance(t);
    if (is(t, ":")) {
        advance(t);
        return (struct statement){s.start, .label = first, .kind = LABEL};
    }
    s.kind = is(&first, "bra") ? BRANCH : keeps_to_registers(first) ? PLAIN : END;
    for (; s.kind != END && t->length && !is(t, ";"); advance(t)) {
        s.label = *t;
        /* A time read before the wait would be earlier than the kernel before has ended. */
        if (strncmp(t->at, "%clock", 6) == 0 || strncmp(t->at, "%globaltimer", 12) == 0)
            s.kind = END;
    }
    s.kind = t->length ? s.kind : END;
    advance(t);
    return s;
}

static size_t find_label(const struct statement *prelude, size_t count, struct tokens name)
{
    size_t i = 0;
    while (i < count && !(prelude[i].kind == LABEL && same_tokens(&prelude[i].label, &name)))
        i++;
    return i;
}

/* Returns how many statements it has; one more marks its end. */
static size_t read_prelude(const char *body, struct statement *prelude)
{
    size_t count = 0;
    struct tokens t = {body, 1};
    advance(&t);
    while ((prelude[count] = read_statement(&t)).kind != END && count < LONGEST_PRELUDE)
        count++;
    /* A label that is named later may head a loop. */
    for (t = (struct tokens){body, 1}; t.length; advance(&t)) {
        size_t i = is_word_character(*t.at) ? find_label(prelude, count, t) : count;
        if (i < count && t.at > prelude[i].label.at)
            count = i;
    }
    return count;
}

static const char *wait_under(struct pool *pool, struct tokens guard)
{
    const char *condition = pool_copy(pool, guard.length ? guard.at : "", guard.length);
    bool guarded = guard.length > 0;
    return pool_format(pool,
                       "setp.eq%s.u32 %s, %s, 3%s%s;\n\t%s%s%sgriddepcontrol.wait;\n"
                       "\t@%s griddepcontrol.launch_dependents;\n\t",
                       guarded ? ".and" : "", RELEASES, RELEASE, guarded ? ", " : "", condition,
                       guarded ? "@" : "", condition, guarded ? " " : "", RELEASES);
}

const char *place_wait(struct pool *pool, const char *body)
{
    struct statement prelude[LONGEST_PRELUDE + 1];
    size_t count = read_prelude(body, prelude);
    const char *text = pool_format(pool, "{%s", opening), *from = body + 1;
    for (size_t i = 0; i <= count; i++) {
        const struct statement *s = &prelude[i];
        if (i < count && (s->kind != BRANCH || find_label(prelude, count, s->label) < count))
            continue;
        text = pool_format(pool, "%s%.*s%s", text, (int)(s->start - from), from,
                           wait_under(pool, i < count ? s->guard : (struct tokens){0}));
        from = s->start;
    }
    return pool_format(pool, "%s%s", text, from);
}
