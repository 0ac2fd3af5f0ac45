/* ptxas hoists `.nc` loads above earlier stores, so that the loads overlap, but it may not hoist
 * the plain loads that a prepared copy has instead. So this sinks the stores beforehand, while the
 * loads still promise that no store writes what they read. Stores keep their own order, and never
 * leave their basic block. */
#include "compiler/ptx/prepare.h"

/* Each keeps its address and its value in registers meanwhile. */
enum { MOST_DELAYED = 8 };

static bool may_be_delayed(const struct gk_ptx_statement *s)
{
    return gk_ptx_is(s->opcode, "st") && ptx_has(s, ".global") && !ptx_has(s, ".volatile") &&
           !ptx_has(s, ".relaxed") && !ptx_has(s, ".release") && !ptx_has(s, ".async");
}

/* It must read nothing that a store changes, and write no register that a delayed store uses. */
static bool may_overtake(const struct gk_ptx_statement *s, const struct gk_ptx_statement *stores,
                         size_t count)
{
    if (gk_ptx_is(s->opcode, ".loc"))
        return true;
    bool is_pure =
        gk_ptx_is(s->opcode, "ld")
            ? ptx_has(s, ".nc") || ptx_has(s, ".param") || ptx_has(s, ".const")
            : GK_PTX_IS_ANY(s->opcode, "abs", "add", "and", "bfe", "bfi", "brev", "clz", "copysign",
                            "cos", "cvt", "cvta", "div", "ex2", "fma", "lg2", "lop3", "mad", "max",
                            "min", "mov", "mul", "neg", "not", "or", "popc", "prmt", "rcp", "rem",
                            "rsqrt", "selp", "set", "setp", "shf", "shl", "shr", "sin", "sqrt",
                            "sub", "tanh", "xor");
    struct gk_ptx_span written = ptx_operand(s, 0);
    EACH_PTX_TOKEN(t, written)
        for (size_t i = 0; is_pure && gk_ptx_is_name(t) && i < count; i++)
            is_pure = !ptx_find(stores[i].text, t).length;
    return is_pure;
}

void delay_stores(struct pool *pool, ptx_statement_list *body)
{
    size_t delayed = 0; /* the stores just before `s` */
    EACH(s, *body) {
        struct gk_ptx_statement own = *s;
        if (may_be_delayed(s)) {
            delayed = delayed % MOST_DELAYED + 1;
        } else if (delayed > 0 && may_overtake(s, s - delayed, delayed)) {
            memmove(s - delayed + 1, s - delayed, delayed * sizeof *s);
            *(s - delayed) = own;
        } else {
            delayed = 0;
        }
    }
    EACH(s, *body)
        s->space = ptx_span(s == body->items ? "" : "\n");
    parse_ptx_statements(pool, "\n", body);
}
