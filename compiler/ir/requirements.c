/* Conditions on the scalars that the compiler cannot decide, and leaves to the runtime. */
#include "compiler/ir/builder.h"

/* Ops that follow each other usually need the same. */
enum { RECENT = 32 };

static void add_requirement(struct ir_builder *ir, uint32_t holds, const struct location *location,
                            const char *format, va_list arguments)
{
    const struct requirement *last = current_block(ir)->requirements, *other = last;
    for (int i = 0; other && i < RECENT; i++, other = other->earlier)
        if (other->holds == holds)
            return;
    const char *message =
        pool_format(ir->pool, "%s:%u: %s", location->source->label, location->line,
                    pool_format_list(ir->pool, format, arguments));
    current_block(ir)->requirements =
        POOL_INIT(ir->pool, struct requirement, {holds, message, last});
}

bool require_at_most(struct ir_builder *ir, uint32_t smaller, int64_t gap, uint32_t larger,
                     const struct location *location, const char *format, ...)
{
    if (is_at_most(ir, smaller, gap, larger))
        return true;
    uint32_t zero = integer_expression(ir->module, 0),
             slack = least_slack(ir->module,
                                 (struct inequality){smaller, larger, gap, .next = ir->facts});
    if (slack == NONE || is_at_most(ir, slack, 1, zero))
        return false;
    va_list arguments;
    va_start(arguments, format);
    add_requirement(ir, operation_on(ir->module->context, GKP_LESS_EQUAL, zero, slack), location,
                    format, arguments);
    va_end(arguments);
    return true;
}

static bool are_equal(const struct ir_builder *ir, uint32_t a, uint32_t b)
{
    return facts_about(ir->module, a).fingerprint == facts_about(ir->module, b).fingerprint ||
           (is_at_most(ir, a, 0, b) && is_at_most(ir, b, 0, a));
}

static bool can_be_required(const struct ir_builder *ir, uint32_t a, uint32_t b)
{
    return !depends_on_loop_index(ir->module, a) && !depends_on_loop_index(ir->module, b) &&
           !is_at_most(ir, a, 1, b) && !is_at_most(ir, b, 1, a);
}

bool require_equal(struct ir_builder *ir, uint32_t a, uint32_t b, const struct location *location,
                   const char *format, ...)
{
    if (are_equal(ir, a, b))
        return true;
    if (!can_be_required(ir, a, b))
        return false;
    va_list arguments;
    va_start(arguments, format);
    add_requirement(ir, operation_on(ir->module->context, GKP_EQUAL, MIN(a, b), MAX(a, b)),
                    location, format, arguments);
    va_end(arguments);
    return true;
}

/* A length that varies matches no constant, since that is nearly always a mistake. */
bool axes_may_match(const struct ir_builder *ir, const struct shape *a, uint32_t i,
                    const struct shape *b, uint32_t k)
{
    const struct run_size *first = a->lengths[i], *second = b->lengths[k];
    return same_axis(a, i, b, k) || (first && second &&
                                     (are_equal(ir, first->expression, second->expression) ||
                                      can_be_required(ir, first->expression, second->expression)));
}

bool match_axes(struct ir_builder *ir, const struct location *location, const struct shape *a,
                uint32_t i, const struct shape *b, uint32_t k)
{
    return same_axis(a, i, b, k) ||
           (axes_may_match(ir, a, i, b, k) &&
            require_equal(ir, a->lengths[i]->expression, b->lengths[k]->expression, location,
                          "'%.*s' needs the lengths %s and %s to be equal", QUOTE(location),
                          a->lengths[i]->text, b->lengths[k]->text));
}

bool match_shapes(struct ir_builder *ir, const struct location *location, const struct shape *a,
                  const struct shape *b)
{
    bool match = a->rank == b->rank;
    for (uint32_t i = 0; match && i < a->rank; i++)
        match = match_axes(ir, location, a, i, b, i);
    return match;
}
