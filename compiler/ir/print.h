/* A module as text, and a check of the rules that every pass must keep. */
#ifndef GKC_PRINT_H
#define GKC_PRINT_H

#include "compiler/base/text.h"
#include "compiler/ir/module.h"

/* print.c. The text is for people and for golden tests; nothing reads it back. */
void print_module(const struct module *module, FILE *out);
/* One op on one line, without its number or the line's end. */
void print_op(const struct module *module, const struct op *op, FILE *out);
/* Temporaries may share a name, so theirs end with their numbers, as in `sum%3`. */
void print_buffer_name(const struct module *module, uint32_t buffer, FILE *out);
void print_scalar(const struct module *module, uint32_t number, int depth, FILE *out);
void print_block_name(const struct module *module, uint32_t block, FILE *out);

/* print_loops.c. An expression's nest, or its program once it has one. */
void print_loops(const struct module *module, const struct op *op, FILE *out);

/* check.c. Reports the first rule that the module breaks. */
bool check_module(const struct module *module, struct diagnostics *d);

#endif
