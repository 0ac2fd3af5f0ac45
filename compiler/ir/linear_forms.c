#include "compiler/ir/linear_forms.h"

__extension__ typedef __int128 wide;

static bool is_narrow(wide value)
{
    return value >= INT64_MIN && value <= INT64_MAX;
}

/* A linear combination: a constant, plus multiples of expressions that cannot be split further. */
enum { MOST_TERMS = 32, MOST_STEPS = 1024 };
struct sum {
    wide constant;
    struct term {
        uint32_t expression;
        wide factor;
    } terms[MOST_TERMS];
    unsigned count, steps;
};

static bool add_to_sum(const struct module *module, uint32_t expression, wide factor,
                       struct sum *sum)
{
    const struct scalar_expression *e = &module->context->expressions.items[expression];
    int64_t number;
    if (++sum->steps > MOST_STEPS || !is_narrow(factor) || !is_narrow(sum->constant))
        return false;
    if (is_constant_integer(module->context, expression, &number)) {
        sum->constant += factor * number;
        return true;
    }
    if (e->operation == GKP_NEGATE)
        return add_to_sum(module, e->operands[0], -factor, sum);
    if (e->operation == GKP_ADD || e->operation == GKP_SUBTRACT)
        return add_to_sum(module, e->operands[0], factor, sum) &&
               add_to_sum(module, e->operands[1], e->operation == GKP_ADD ? factor : -factor, sum);
    for (int k = 0; e->operation == GKP_MULTIPLY && k < 2; k++)
        if (is_constant_integer(module->context, e->operands[k], &number))
            return add_to_sum(module, e->operands[!k], factor * number, sum);
    if (e->operation == GKP_SHIFT_LEFT &&
        is_constant_integer(module->context, e->operands[1], &number) && number >= 0 && number < 63)
        return add_to_sum(module, e->operands[0], factor * (INT64_C(1) << number), sum);
    unsigned i = 0;
    while (i < sum->count && sum->terms[i].expression != expression)
        i++;
    if (i == MOST_TERMS)
        return false;
    sum->count = MAX(sum->count, i + 1);
    sum->terms[i] = (struct term){expression, sum->terms[i].factor + factor};
    return true;
}

bool differ_by_constant(const struct module *module, uint32_t a, uint32_t b, int64_t *difference)
{
    struct sum sum = {0};
    bool is_constant = add_to_sum(module, a, 1, &sum) && add_to_sum(module, b, -1, &sum);
    for (unsigned i = 0; i < sum.count; i++)
        is_constant &= sum.terms[i].factor == 0;
    *difference = (int64_t)MAX(MIN(sum.constant, INT64_MAX), INT64_MIN);
    return is_constant;
}

static uint64_t find_power_of_two(const struct module *module, uint32_t expression, unsigned *steps)
{
    struct sum sum = {0};
    *steps += MOST_TERMS;
    if (!add_to_sum(module, expression, 1, &sum))
        return 1;
    uint64_t bits = (uint64_t)sum.constant | UINT64_C(1) << 62;
    for (unsigned i = 0; i < sum.count; i++) {
        struct scalar_expression e = module->context->expressions.items[sum.terms[i].expression];
        uint64_t factor = (uint64_t)sum.terms[i].factor;
        for (int k = 0; e.operation == GKP_MULTIPLY && k < 2 && *steps < MOST_STEPS; k++)
            factor *= find_power_of_two(module, e.operands[k], steps);
        bits |= factor;
    }
    return bits & -bits;
}

uint64_t power_of_two_factor(const struct module *module, uint32_t expression)
{
    return find_power_of_two(module, expression, &(unsigned){0});
}

static bool has_narrow_numbers(const struct sum *sum)
{
    bool has = is_narrow(sum->constant) && is_narrow(-sum->constant);
    for (unsigned i = 0; i < sum->count; i++)
        has &= is_narrow(sum->terms[i].factor) && is_narrow(-sum->terms[i].factor);
    return has;
}

/* `total` is NONE before the first term. */
static uint32_t append_term(struct ir_context *context, uint32_t total, wide factor,
                            uint32_t expression)
{
    bool subtracts = total != NONE && factor < 0;
    uint32_t term =
        constant_expression(context, gk_integer((int64_t)(subtracts ? -factor : factor)));
    if (expression != NONE)
        term = factor == (subtracts ? -1 : 1)
                   ? expression
                   : operation_on(context, GKP_MULTIPLY, expression, term);
    return total == NONE ? term
                         : operation_on(context, subtracts ? GKP_SUBTRACT : GKP_ADD, total, term);
}

static int by_sign_and_expression(const void *first, const void *second)
{
    const struct term *a = first, *b = second;
    return (a->factor < 0) != (b->factor < 0)
               ? (a->factor < 0) - (b->factor < 0)
               : (a->expression > b->expression) - (a->expression < b->expression);
}

static uint32_t expression_of_sum(struct ir_context *context, struct sum *sum)
{
    qsort(sum->terms, sum->count, sizeof *sum->terms, by_sign_and_expression);
    uint32_t total = NONE;
    for (unsigned i = 0; i < sum->count; i++)
        if (sum->terms[i].factor != 0)
            total = append_term(context, total, sum->terms[i].factor, sum->terms[i].expression);
    return total == NONE || sum->constant != 0 ? append_term(context, total, sum->constant, NONE)
                                               : total;
}

uint32_t count_steps(const struct module *module, uint32_t length, int64_t step)
{
    struct sum sum = {0};
    bool divides = add_to_sum(module, length, 1, &sum) && has_narrow_numbers(&sum);
    for (unsigned i = 0; i < sum.count; i++) {
        divides &= sum.terms[i].factor % step == 0;
        sum.terms[i].factor /= step;
    }
    sum.constant = sum.constant / step + (sum.constant % step > 0);
    return divides ? expression_of_sum(module->context, &sum)
                   : operation_on(module->context, GKP_CEILING_DIVIDE, length,
                                  constant_expression(module->context, gk_integer(step)));
}

uint32_t add_multiple_of(const struct module *module, uint32_t a, int64_t factor, uint32_t b)
{
    struct sum sum = {0};
    if (!add_to_sum(module, a, 1, &sum) || !add_to_sum(module, b, factor, &sum) ||
        !has_narrow_numbers(&sum))
        return append_term(module->context, a, factor, b);
    return expression_of_sum(module->context, &sum);
}

/* A constant times sums that have no common factor. */
struct product {
    wide constant;
    uint32_t factors[MOST_TERMS];
    unsigned count;
};

static wide common_factor(wide a, wide b)
{
    return b ? common_factor(b, a % b) : MAX(a, -a);
}

static bool add_to_product(const struct module *module, uint32_t expression, struct product *p)
{
    struct sum sum = {0};
    if (!add_to_sum(module, expression, 1, &sum) || !has_narrow_numbers(&sum))
        return false;
    wide common = common_factor(sum.constant, 0);
    for (unsigned i = 0; i < sum.count; i++)
        common = common_factor(common, sum.terms[i].factor);
    if (common == 0 || !is_narrow(p->constant *= common) || p->count == MOST_TERMS)
        return false;
    sum.constant /= common;
    for (unsigned i = 0; i < sum.count; i++)
        sum.terms[i].factor /= common;
    expression = expression_of_sum(module->context, &sum);
    const struct scalar_expression e = module->context->expressions.items[expression];
    if (e.operation == GKP_MULTIPLY && sum.terms[0].expression == expression)
        return add_to_product(module, e.operands[0], p) && add_to_product(module, e.operands[1], p);
    if (e.operation != GKP_INTEGER || e.bits != 1)
        p->factors[p->count++] = expression;
    return true;
}

uint32_t cancel_factors(const struct module *module, uint32_t dividend, uint32_t divisor)
{
    struct product above = {1, .count = 0}, below = above;
    if (!add_to_product(module, dividend, &above) || !add_to_product(module, divisor, &below))
        return NONE;
    uint32_t rest = NONE;
    for (unsigned i = 0; i < above.count; i++) {
        unsigned k = 0;
        while (k < below.count && below.factors[k] != above.factors[i])
            k++;
        if (k < below.count)
            below.factors[k] = below.factors[--below.count];
        else
            rest = rest == NONE
                       ? above.factors[i]
                       : operation_on(module->context, GKP_MULTIPLY, rest, above.factors[i]);
    }
    if (below.count > 0)
        return NONE;
    return count_steps(module, append_term(module->context, NONE, above.constant, rest),
                       (int64_t)below.constant);
}

/* A search for a proof that a sum is at least 0. Each move replaces the sum by one that is no
 * greater, and has lost a term. */
enum { DEEPEST_PROOF = 8, MOST_MOVES = 2000, LARGEST_FACTOR = 1 << 30 };
struct search {
    const struct module *module;
    const struct inequality *facts;
    unsigned moves;
};

static bool is_not_negative(struct search *s, const struct sum *sum, unsigned depth);

/* Tries `scale` * `sum` + `factor` * `expression` + `constant`. */
static bool try_move(struct search *s, struct sum sum, wide scale, wide factor, uint32_t expression,
                     wide constant, unsigned depth)
{
    for (unsigned i = 0; i < sum.count; i++)
        sum.terms[i].factor *= scale;
    sum.constant = sum.constant * scale + constant;
    sum.steps = 0;
    return add_to_sum(s->module, expression, factor, &sum) && is_not_negative(s, &sum, depth - 1);
}

static bool try_opening_term(struct search *s, struct sum sum, unsigned i, unsigned depth)
{
    const struct scalar_expression e =
        s->module->context->expressions.items[sum.terms[i].expression];
    wide factor = sum.terms[i].factor;
    int64_t k;
    sum.terms[i].factor = 0;
    if (e.operation == GKP_REQUIRE)
        return try_move(s, sum, 1, factor, e.operands[0], 0, depth);
    if (e.operation == GKP_MINIMUM || e.operation == GKP_MAXIMUM) {
        bool needs_both = (e.operation == GKP_MINIMUM) == (factor > 0);
        return try_move(s, sum, 1, factor, e.operands[0], 0, depth) == needs_both
                   ? try_move(s, sum, 1, factor, e.operands[1], 0, depth)
                   : !needs_both;
    }
    if ((e.operation != GKP_DIVIDE && e.operation != GKP_CEILING_DIVIDE) ||
        !is_constant_integer(s->module->context, e.operands[1], &k) || k < 1 ||
        k > LARGEST_FACTOR || range_of(s->module, e.operands[0]).least < 0)
        return false;
    /* k times the quotient is within k - 1 of the dividend, and an integer above -1 is at least 0.
     */
    wide rounding =
        (e.operation == GKP_DIVIDE) == (factor > 0) ? MAX(factor, -factor) * (k - 1) : 0;
    return try_move(s, sum, k, factor, e.operands[0], k - 1 - rounding, depth);
}

static bool try_fact(struct search *s, const struct sum *sum, unsigned i,
                     const struct inequality *fact, unsigned depth)
{
    struct sum known = {-(wide)fact->gap, .count = 0}, rest = *sum;
    wide own = 0, factor = sum->terms[i].factor;
    if (!add_to_sum(s->module, fact->larger, 1, &known) ||
        !add_to_sum(s->module, fact->smaller, -1, &known))
        return false;
    for (unsigned k = 0; k < known.count; k++)
        own += known.terms[k].expression == sum->terms[i].expression ? known.terms[k].factor : 0;
    if (own == 0 || factor % own != 0 || factor / own < 0)
        return false;
    rest.steps = 0;
    return add_to_sum(s->module, fact->smaller, factor / own, &rest) &&
           try_move(s, rest, 1, -factor / own, fact->larger, factor / own * fact->gap, depth);
}

static bool is_not_negative(struct search *s, const struct sum *sum, unsigned depth)
{
    wide least = sum->constant;
    for (unsigned i = 0; i < sum->count; i++) {
        const struct term *term = &sum->terms[i];
        if (MAX(term->factor, -term->factor) > LARGEST_FACTOR || !is_narrow(sum->constant))
            return false;
        struct interval range = range_of(s->module, term->expression);
        least += term->factor * (term->factor > 0 ? range.least : range.most);
    }
    for (unsigned i = 0; least < 0 && depth > 0 && i < sum->count; i++) {
        if (sum->terms[i].factor == 0 || ++s->moves > MOST_MOVES)
            continue;
        for (const struct inequality *fact = s->facts; fact; fact = fact->next)
            if (try_fact(s, sum, i, fact, depth))
                return true;
        if (try_opening_term(s, *sum, i, depth))
            return true;
    }
    return least >= 0;
}

bool follows(const struct module *module, struct inequality claim)
{
    struct search s = {module, claim.next, 0};
    struct sum sum = {-(wide)claim.gap, .count = 0};
    if (!add_to_sum(module, claim.larger, 1, &sum) || !add_to_sum(module, claim.smaller, -1, &sum))
        return false;
    /* Short proofs come first, so that a long blind alley cannot use up the moves. */
    for (unsigned depth = 0; depth <= DEEPEST_PROOF; depth++)
        if (is_not_negative(&s, &sum, depth))
            return true;
    return false;
}

static wide factor_of(const struct sum *sum, uint32_t expression)
{
    for (unsigned i = 0; i < sum->count; i++)
        if (sum->terms[i].expression == expression)
            return sum->terms[i].factor;
    return 0;
}

int64_t multiple_of_index(const struct module *module, uint32_t expression, uint32_t index)
{
    struct sum sum = {0}, own = {0};
    uint32_t last = last_index_in(module, index);
    if (!add_to_sum(module, expression, 1, &sum) || !add_to_sum(module, index, 1, &own) ||
        !has_narrow_numbers(&sum))
        return 0;
    int64_t factor = 0;
    for (unsigned i = 0; i < own.count; i++)
        if (own.terms[i].factor != 0 && last_index_in(module, own.terms[i].expression) == last)
            factor = (int64_t)(factor_of(&sum, own.terms[i].expression) / own.terms[i].factor);
    return last_index_in(module, add_multiple_of(module, expression, -factor, index)) < last
               ? factor
               : 0;
}

/* The side that a minimum or a maximum always takes, or NONE. */
static uint32_t side_taken(const struct module *module, uint32_t expression,
                           const struct inequality *facts)
{
    const struct scalar_expression e = module->context->expressions.items[expression];
    for (int k = 0; (e.operation == GKP_MINIMUM || e.operation == GKP_MAXIMUM) && k < 2; k++)
        if (follows(module, (struct inequality){e.operands[k], e.operands[!k], .next = facts}))
            return e.operands[e.operation == GKP_MINIMUM ? k : !k];
    return NONE;
}

uint32_t without_clamps(const struct module *module, uint32_t expression, uint32_t index,
                        const struct inequality *facts)
{
    struct sum sum = {0}, own = {0};
    if (!add_to_sum(module, expression, 1, &sum) || !add_to_sum(module, index, 1, &own))
        return expression;
    /* The terms of a side come after the others, so they have their turn too. */
    for (unsigned i = 0; i < sum.count; i++) {
        struct term term = sum.terms[i];
        bool moves = term.factor != 0 && factor_of(&own, term.expression) == 0 &&
                     last_index_in(module, term.expression) >= last_index_in(module, index);
        uint32_t side = moves ? side_taken(module, term.expression, facts) : NONE;
        if (side == NONE)
            continue;
        sum.terms[i].factor = 0;
        if (!add_to_sum(module, side, term.factor, &sum))
            return expression;
    }
    return has_narrow_numbers(&sum) ? expression_of_sum(module->context, &sum) : expression;
}

/* Adds a multiple of a fact that cancels the term, and brings no later index with it. */
static bool cancel_term(const struct module *module, uint32_t *slack, struct term term,
                        const struct inequality *fact)
{
    struct sum known = {-(wide)fact->gap, .count = 0};
    wide own = 0;
    if (!add_to_sum(module, fact->larger, 1, &known) ||
        !add_to_sum(module, fact->smaller, -1, &known) || !has_narrow_numbers(&known))
        return false;
    for (unsigned k = 0; k < known.count; k++) {
        const struct term *other = &known.terms[k];
        if (other->expression == term.expression)
            own = other->factor;
        else if (other->factor != 0 &&
                 last_index_in(module, other->expression) >= last_index_in(module, term.expression))
            return false;
    }
    if (own == 0 || term.factor % own != 0 || term.factor / own < 0)
        return false;
    *slack = add_multiple_of(module, *slack, (int64_t)(-term.factor / own),
                             expression_of_sum(module->context, &known));
    return true;
}

uint32_t least_slack(const struct module *module, struct inequality claim)
{
    uint32_t slack =
        add_multiple_of(module, add_multiple_of(module, claim.larger, -1, claim.smaller),
                        -claim.gap, constant_expression(module->context, gk_integer(1)));
    for (int round = 0; depends_on_loop_index(module, slack); round++) {
        struct sum sum = {0};
        if (round > GKP_MAX_NESTING || !add_to_sum(module, slack, 1, &sum) ||
            !has_narrow_numbers(&sum))
            return NONE;
        const struct term *term = sum.terms;
        while (last_index_in(module, term->expression) != last_index_in(module, slack))
            term++;
        const struct inequality *fact = claim.next;
        while (fact && (fact->is_condition || !cancel_term(module, &slack, *term, fact)))
            fact = fact->next;
        if (!fact)
            return NONE;
    }
    return slack;
}
