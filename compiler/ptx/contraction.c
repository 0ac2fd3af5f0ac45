#include "compiler/ptx/contraction.h"

#include "compiler/ptx/body.h"

/* What a register may hold, perhaps copied or negated. */
struct value {
    const struct ptx_instruction *product;
    bool is_constant; /* a parameter or a __constant__ */
};

static bool is_unrounded(const struct gk_ptx_statement *s)
{
    bool is_float = false;
    EACH_PTX_TOKEN(t, s->text) {
        if (GK_PTX_IS_ANY(t, ".rn", ".rz", ".rm", ".rp"))
            return false;
        is_float |= parse_ptx_type(t).kind == 'f';
    }
    return is_float;
}

bool is_unrounded_product(const struct gk_ptx_statement *s)
{
    return gk_ptx_is(s->opcode, "mul") && is_unrounded(s);
}

static struct value value_of(const struct value *values, const struct ptx_operand *o)
{
    return o->symbol == NONE ? (struct value){0} : values[o->symbol];
}

static struct value result_of(const struct value *values, const struct ptx_instruction *i)
{
    if (is_unrounded_product(i->statement))
        return (struct value){.product = i};
    if (GK_PTX_IS_ANY(i->statement->opcode, "mov", "neg", "abs"))
        return value_of(values, &i->operands.items[1]);
    return (struct value){.is_constant = i->space == PTX_PARAM || i->space == PTX_CONST};
}

/* Returns whether anything has changed. */
static bool join_value(struct value *to, struct value from)
{
    struct value old = *to;
    to->product = old.product ? old.product : from.product;
    to->is_constant |= from.is_constant;
    return to->product != old.product || to->is_constant != old.is_constant;
}

static void find_values(const struct ptx_body *body, struct value *values)
{
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        EACH(i, body->instructions) {
            if (!i->has_result || i->operands.count < 2)
                continue;
            ptx_operand_list results = ptx_elements(i->operands.items);
            EACH(result, results)
                has_changed |= result->symbol != NONE &&
                               join_value(&values[result->symbol], result_of(values, i));
        }
    }
}

static enum contraction judge_term(const struct value *values, const struct ptx_instruction *sum,
                                   struct value term)
{
    if (!term.product)
        return NOTHING_TO_CONTRACT;
    bool has_constant = false;
    for (size_t k = 1; k < term.product->operands.count; k++)
        has_constant |= value_of(values, &term.product->operands.items[k]).is_constant;
    return has_constant && term.product->block != sum->block ? CONTRACTION_VARIES
                                                             : CONTRACTION_IS_FIXED;
}

enum contraction find_contraction(const struct ptx_module *m, const struct ptx_function *f)
{
    bool has_products = false;
    EACH(s, f->body)
        has_products |= is_unrounded_product(s);
    if (!has_products)
        return NOTHING_TO_CONTRACT;
    struct pool pool = {0};
    const struct ptx_body *body = decode_ptx_body(&pool, m, f);
    enum contraction found = body ? NOTHING_TO_CONTRACT : CONTRACTION_VARIES;
    if (body) {
        struct value *values = POOL_ARRAY(&pool, struct value, body->symbols.count);
        find_values(body, values);
        EACH(i, body->instructions) {
            bool is_sum =
                GK_PTX_IS_ANY(i->statement->opcode, "add", "sub") && is_unrounded(i->statement);
            for (size_t k = 1; is_sum && k < i->operands.count; k++) {
                enum contraction own =
                    judge_term(values, i, value_of(values, &i->operands.items[k]));
                found = MAX(found, own);
            }
        }
    }
    pool_free(&pool);
    return found;
}
