/* Lays scheduled modules and their code out as the bytes of a plan. */
#ifndef GKC_PLAN_WRITER_H
#define GKC_PLAN_WRITER_H

#include "compiler/base/hash.h"
#include "compiler/ir/run_sizes.h"
#include "compiler/schedule/scheduler.h"

struct known_context {
    const struct call_chain *link;
    UT_hash_handle hh;
    uint32_t numbers[]; /* by iteration: one more than its record, or 0 */
};

#define WRITER_SECTION(kind, name, type, size) VECTOR(type) name;

struct writer {
    const struct ir_context *context;
    const struct module *module;    /* of the target at hand */
    VECTOR(struct buffer) embedded; /* the constants whose bytes go into the file */
    GKP_SECTIONS(WRITER_SECTION)
    bool has_textures;
    bool has_extra_memory; /* an instance allocates some that the plan cannot size */
    struct pool pool;
    struct known_string *known_strings;
    struct known_context *known_contexts;
    uint32_t *buffer_numbers; /* by that module's buffer: its record in the target, or NONE */
};

/* Writes what all targets share. `module` is any target's, for its tensors. `code` may be empty. */
void begin_plan(struct writer *w, const struct module *module, const struct code *code);
/* A target whose `backend` is GKP_ABSTRACT has no code, whatever machine it was scheduled for. It
 * frees the schedule's module as it goes, since the plan takes about as much memory. */
void add_target(struct writer *w, struct module *module, const struct scheduler *s,
                enum gkp_backend backend);
/* Returns the file's bytes, from malloc, and frees the writer. */
void *finish_plan(struct writer *w, size_t *size);

/* plan_memory.c. It adds the entries too. */
void add_memory(struct writer *w, const struct scheduler *t, struct gkp_target *record);
uint32_t add_string(struct writer *w, const char *text);

#endif
