/* Strings with values in them: "h.{layer}.attn". */
#include <inttypes.h>

#include "compiler/front/evaluate.h"

enum { MAX_STRING_LENGTH = 65536 };

static bool evaluate_field(struct elaborator *e, const struct expression *field, const char **text)
{
    const struct expression *x = field->first;
    struct value value;
    if (!evaluate_constant(e, x, &value))
        return false;
    if (value.kind == VALUE_DURATION)
        return ERROR(e, &x->location,
                     "a duration cannot be put in a string; divide it by a unit, such as 1us");
    if (field->integer && (value.kind == VALUE_STRING || value.real))
        return ERROR(e, &field->location, "only an integer can be padded with zeros");
    if (value.kind == VALUE_STRING)
        *text = value.string;
    else if (value.real)
        *text = pool_format(e->pool, "%s", real_text(gk_as_real(value.number)).text);
    else
        *text = pool_format(e->pool, "%0*" PRId64, (int)field->integer, value.number.integer);
    return true;
}

bool evaluate_text(struct elaborator *e, const struct expression *x, struct value *value)
{
    *value = string_value(NULL);
    return evaluate_string(e, x, &value->string);
}

bool evaluate_template(struct elaborator *e, const struct expression *x, struct value *value)
{
    VECTOR(char) whole = {0};
    bool ok = true;
    for (const struct expression *piece = x->items.first; ok && piece; piece = piece->next) {
        const char *text = "";
        if (piece->kind == EXPR_FIELD)
            ok = evaluate_field(e, piece, &text);
        else
            text = piece->string;
        APPEND(whole, text, strlen(text));
        if (whole.count > MAX_STRING_LENGTH)
            ok = ERROR(e, &x->location, "this string grows to more than %d bytes",
                       MAX_STRING_LENGTH);
    }
    *value = string_value(pool_copy(e->pool, whole.items, whole.count));
    free(whole.items);
    return ok;
}
