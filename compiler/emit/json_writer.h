/* Writes JSON reports as one object, with each field and each item of a list on its own line. Each
 * function that takes a value frees it. */
#ifndef GKC_JSON_WRITER_H
#define GKC_JSON_WRITER_H

#include <jansson.h>
#include <stdio.h>

#include "compiler/base/alloc.h"

/* A file's name need not be UTF-8, but JSON must. */
json_t *json_text(const char *text);
/* Null for what is not finite. */
json_t *json_figure(double value);

void emit_value(FILE *out, json_t *value);
/* Any field but the last. */
void emit_field(FILE *out, const char *key, json_t *value);
/* Items are made and written one at a time, so that a million of them need no tree in memory.
 * Neither a comma nor a new line follows. */
void emit_list(FILE *out, const char *key, size_t count,
               json_t *(*describe)(const void *source, size_t index), const void *source);

#endif
