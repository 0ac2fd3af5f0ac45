/* What the clauses of kernels and the attributes of ops have in common: their form, and the
 * estimates of cost. */
#include <math.h>

#include "compiler/front/clauses.h"
#include "compiler/front/evaluate.h"

int choose_word(struct elaborator *e, const struct word *word, const char *const *choices,
                const char *what)
{
    struct suggestion suggestion;
    int index = find_word(choices, word->name->text, &suggestion);
    if (index >= 0)
        return index;
    const char *hint = suggestion_text(&suggestion);
    for (int i = 0; !suggestion.best && choices[i]; i++)
        hint = pool_format(e->pool, "%s%s%s", hint,
                           i == 0           ? "; expected "
                           : choices[i + 1] ? ", "
                                            : " or ",
                           choices[i]);
    report_error(e->diagnostics, &word->location, "'%s' is not %s%s", word->name->text, what, hint);
    return -1;
}

bool take_clause(struct elaborator *e, const struct clause *clause, size_t least, size_t most,
                 const struct clause **slot)
{
    const char *keyword = clause->keyword.name->text;
    if (*slot)
        return ERROR(e, &clause->keyword.location, "'%s' is given twice", keyword);
    *slot = clause;
    if (clause->label.name || clause->values.count < least || clause->values.count > most)
        return ERROR(e, &clause->location, "'%s' takes %s", keyword,
                     most == 0   ? "no value"
                     : most == 1 ? "one value"
                                 : "one to three values");
    return true;
}

/* An estimate that depends on a scalar uses the scalar's declared value. */
static bool evaluate_estimate(struct elaborator *e, const struct clause *clause, bool duration,
                              double *estimate)
{
    const struct expression *x = clause->values.first;
    struct value value;
    if (!(duration ? evaluate(e, x, &value) : evaluate_number(e, x, &value)))
        return false;
    *estimate = value.number.kind == GK_FAULT ? 0 : gk_as_real(value.number);
    if (duration && value.kind != VALUE_DURATION && (value.kind == VALUE_STRING || *estimate != 0))
        return ERROR(e, &x->location, "a cost needs a unit: ns, us, ms or s");
    if (value.expression != NONE && !(*estimate >= 0))
        *estimate = 0;
    if (!(*estimate >= 0) || isinf(*estimate))
        return ERROR(e, &x->location, "'%s' must be finite and not negative",
                     clause->keyword.name->text);
    return !duration || *estimate <= (double)GKP_MAX_PICOSECONDS ||
           ERROR(e, &x->location, "a cost is at most 53 days");
}

bool evaluate_costs(struct elaborator *e, const struct cost_clauses *clauses, struct op *op)
{
    double picoseconds, threads = 0, tensor_cores = 0;
    if (clauses->tensor_cores && !evaluate_estimate(e, clauses->tensor_cores, false, &tensor_cores))
        return false;
    op->uses_tensor_cores = tensor_cores != 0;
    if (clauses->threads && !evaluate_estimate(e, clauses->threads, false, &threads))
        return false;
    op->threads = (float)threads;
    op->states_work = clauses->flops || clauses->bytes;
    if (clauses->cost) {
        if (!evaluate_estimate(e, clauses->cost, true, &picoseconds))
            return false;
        op->cost = (uint64_t)(picoseconds + 0.5);
    }
    return (!clauses->flops || evaluate_estimate(e, clauses->flops, false, &op->flops)) &&
           (!clauses->bytes || evaluate_estimate(e, clauses->bytes, false, &op->bytes));
}

bool read_code_name(struct elaborator *e, const struct clause *clause, const char **symbols)
{
    const char *symbol, *keyword = clause->keyword.name->text;
    if (clause->values.count != 1)
        return ERROR(e, &clause->location, "'%s' takes one string", keyword);
    int kind = clause->label.name ? choose_word(e, &clause->label, code_kind_names, "a back end")
                                  : CODE_KINDS;
    if (kind < 0 || !evaluate_string(e, clause->values.first, &symbol))
        return false;
    /* It is written into generated source, where it must stay one name. */
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                  "_:<>,*&()[] +-.$";
    if (!*symbol || symbol[strspn(symbol, allowed)])
        return ERROR(e, &clause->values.first->location,
                     "this is not the name of a C or C++ function");
    for (int k = 0; k < CODE_KINDS; k++) {
        if (kind != CODE_KINDS && kind != k)
            continue;
        if (symbols[k])
            return ERROR(e, &clause->keyword.location, "the %s %s is given twice",
                         code_kind_names[k], keyword);
        symbols[k] = symbol;
    }
    return true;
}
