#include "compiler/emit/json_writer.h"

#include <math.h>

json_t *json_text(const char *text)
{
    json_t *value = json_string(text);
    if (value)
        return value;
    struct pool pool = {0};
    char *plain = pool_copy(&pool, text, strlen(text));
    for (char *c = plain; *c; c++)
        if ((unsigned char)*c >= 0x80)
            *c = '?';
    value = json_string(plain);
    pool_free(&pool);
    return value;
}

json_t *json_figure(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

void emit_value(FILE *out, json_t *value)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    if (!text)
        out_of_memory();
    fputs(text, out);
    free(text);
    json_decref(value);
}

void emit_field(FILE *out, const char *key, json_t *value)
{
    fprintf(out, "  \"%s\": ", key);
    emit_value(out, value);
    fputs(",\n", out);
}

void emit_list(FILE *out, const char *key, size_t count,
               json_t *(*describe)(const void *source, size_t index), const void *source)
{
    fprintf(out, "  \"%s\": [", key);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ",\n    " : "\n    ", out);
        emit_value(out, describe(source, i));
    }
    fputs(count ? "\n  ]" : "]", out);
}
