/* Elaboration: evaluates params, unrolls loops and inlines defs, from top to bottom, to make a
 * module. */
#ifndef GKC_ELABORATE_H
#define GKC_ELABORATE_H

#include "compiler/toolchain/catalogue.h"
#include "grammar/syntax.h"

struct elaborate_options {
    string_list defines;      /* NAME=VALUE */
    string_list settings;     /* the same for scalars: the values to plan for */
    bool checks_settings;     /* no run will */
    string_list include_dirs; /* searched for imports */
    const char *weights;      /* the folder of external constants' files; NULL: the graph's */
    bool skips_values; /* constants in files are checked but not read, and count as supplied */
    bool no_blas;      /* products go to a library only if the graph imports one */
    bool limits_memory;
    bool sets_math; /* whatever the graph says */
    enum math math;
    /* Where kernels and variables are looked up. If that leaves requests in it, the module and the
     * messages are incomplete. */
    struct catalogue *catalogue;
};

/* Elaborates the root file, which must have been parsed, and reads its imports on the way. Errors
 * go to the syntax's diagnostics. */
bool elaborate(struct syntax *syntax, const struct elaborate_options *options,
               struct module *module);

#endif
