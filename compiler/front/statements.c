/* Walks the statements top to bottom: imports, entries, loops and conditions. After an error it
 * goes on with the next statement, so that one run reports as much as it can. */
#include <unistd.h>

#include "compiler/front/control.h"

/* Notes take no room from the graph, unless they are out of all proportion to it. */
static bool is_too_large(const struct elaborator *e)
{
    return bytes_taken() - e->syntax->taken_before + e->literal_bytes >
           MOST_BYTES_TAKEN + MIN(e->bytes_for_notes, MOST_BYTES_TAKEN / 2);
}

static bool take_step(struct elaborator *e, const struct location *location, uint64_t steps)
{
    unsigned errors = e->diagnostics->errors;
    e->steps++;
    e->work += MIN(steps, MAX_STEPS + 1);
    if (e->stopped)
        return false;
    if (e->op_count > MAX_OPS)
        report_error(e->diagnostics, location, "the graph has more than %d ops", MAX_OPS);
    else if (e->module->blocks.count > MAX_BLOCKS)
        report_error(e->diagnostics, location,
                     "the graph has more than %d entries, run-time loops and branches", MAX_BLOCKS);
    else if (e->work > MAX_STEPS)
        report_error(e->diagnostics, location, "unrolling takes more than %d steps", MAX_STEPS);
    else if (is_too_large(e))
        report_error(e->diagnostics, location, TOO_LARGE);
    e->stopped = e->diagnostics->errors > errors || too_many_errors(e->diagnostics);
    return !e->stopped;
}

static bool elaborate_file(struct elaborator *e, const char *path, struct statement_list statements)
{
    PUSH(e->module->context->files_read, path);
    PUSH(e->imported, path);
    PUSH(e->open_files, path);
    bool ok = elaborate_list(e, statements);
    e->open_files.count--;
    return ok;
}

static bool import_file(struct elaborator *e, const struct location *location, const char *path,
                        const char *label)
{
    EACH(open, e->open_files)
        if (is_same_file(*open, path))
            return ERROR(e, location, "%s imports itself, directly or through other files", path);
    EACH(done, e->imported)
        if (is_same_file(*done, path))
            return true;
    if (e->open_files.count == MAX_IMPORT_DEPTH)
        return ERROR(e, location, "imports are nested more than %d deep", MAX_IMPORT_DEPTH);
    struct statement_list statements;
    if (parse_path(e->syntax, location, path, label, &statements))
        return elaborate_file(e, path, statements);
    /* What the file fails to define would only cause misleading errors later. */
    e->stopped = true;
    return false;
}

static bool elaborate_import(struct elaborator *e, const struct statement *s)
{
    struct pool *pool = &e->module->context->pool;
    const char *name;
    if (!evaluate_string(e, s->value, &name)) {
        e->stopped = true; /* nobody knows what it defines */
        return false;
    }
    const char *path = path_beside(pool, s->location.source->path, name);
    const char *label =
        name[0] == '/' ? base_name(name) : path_beside(pool, s->location.source->label, name);
    EACH(folder, e->options->include_dirs) {
        const char *candidate = pool_format(pool, "%s/%s", *folder, name);
        if (access(path, F_OK) != 0 && access(candidate, F_OK) == 0)
            return import_file(e, &s->value->location, candidate, name);
    }
    if (access(path, F_OK) != 0 && strncmp(name, "std/", strlen("std/")) == 0) {
        const char *folder = find_standard_library(pool);
        return folder ? import_file(e, &s->value->location,
                                    pool_format(pool, "%s/%s", folder, name), name)
                      : ERROR(e, &s->value->location,
                              "the standard library is not installed with this gkc; -I can name "
                              "the folder that holds std/");
    }
    return import_file(e, &s->value->location, path, label);
}

static bool elaborate_entry(struct elaborator *e, const struct statement *s)
{
    struct binding *binding = binding_of(e, s->name.name);
    if (binding->entry) {
        report_error(e->diagnostics, &s->name.location, "there is already an entry named '%s'",
                     s->name.name->text);
        report_note(e->diagnostics, binding->entry, "it is here");
        return false;
    }
    binding->entry = &s->name.location;
    e->block = (uint32_t)e->module->blocks.count;
    PUSH(e->module->blocks, (struct block){s->name.name->text, NONE, .entry = e->block});
    struct swap_scope scope, *top_level = e->swap_scope;
    e->swap_scope = NULL;
    open_swap_scope(e, &scope);
    open_scope(e);
    bool ok = elaborate_list(e, s->body);
    close_scope(e);
    close_swap_scope(e);
    e->swap_scope = top_level;
    e->block = 0;
    return ok;
}

static bool evaluate_step(struct elaborator *e, const struct expression *x, int64_t *step)
{
    if (!evaluate_integer(e, x, step))
        return false;
    if (*step == 0)
        return ERROR(e, &x->location, "a step of 0 would never end the loop");
    return *step > 0 ||
           ERROR(e, &x->location,
                 "a step is positive; to go from n - 1 down to 0, write 'for i in 0..n backwards'");
}

static bool elaborate_for(struct elaborator *e, const struct statement *s)
{
    int64_t first, end, step = 1;
    if (!evaluate_integer(e, s->value, &first) || !evaluate_integer(e, s->limit, &end) ||
        (s->step && !evaluate_step(e, s->step, &step)))
        return false;
    /* Unsigned, since the bounds may be more than 2^63 apart. */
    uint64_t passes = first < end ? ((uint64_t)end - (uint64_t)first - 1) / (uint64_t)step + 1 : 0;
    bool ok = take_step(e, &s->location, passes);
    uint64_t start = (uint64_t)first + (s->backwards ? passes - 1 : 0) * (uint64_t)step;
    enter_call_chain(e, (struct call_chain){
                            s->name.name->text, &s->location, .index = (int64_t)start,
                            .step = s->backwards ? -step : step, .first = NONE, .is_pass = true});
    struct call_chain *link = e->diagnostics->calls;
    e->loops++;
    for (uint32_t pass = 0; ok && pass < passes; pass++) {
        link->pass = pass;
        open_scope(e);
        struct symbol *index = declare(e, &s->name);
        index->kind = SYMBOL_NUMBER;
        index->value = integer_value(index_in_pass(link, pass));
        ok = elaborate_list(e, s->body);
        close_scope(e);
    }
    leave_call_chain(e);
    e->loops--;
    return ok;
}

void abandon_statement(struct elaborator *e, const struct statement *s)
{
    if (s->kind == STATEMENT_IF || s->kind == STATEMENT_ON) {
        for (const struct statement *inner = s->body.first; inner; inner = inner->next)
            abandon_statement(e, inner);
        for (const struct statement *inner = s->otherwise.first; inner; inner = inner->next)
            abandon_statement(e, inner);
    } else if (s->kind == STATEMENT_ASSIGN) {
        abandon_targets(e, s->targets);
    } else if (s->kind == STATEMENT_IMPORT) {
        e->stopped = true; /* nobody knows what it defines */
    } else if (s->name.name && s->kind != STATEMENT_FOR && s->kind != STATEMENT_REPEAT &&
               s->kind != STATEMENT_OP && s->kind != STATEMENT_ENTRY) {
        binding_of(e, s->name.name)->abandoned = true;
    }
}

static bool require_top_level(struct elaborator *e, const struct statement *s, const char *what)
{
    if (e->depth == 0)
        return true;
    abandon_statement(e, s);
    return ERROR(e, &s->location, "%s belongs at the top level, not in a loop, a def or an entry",
                 what);
}

static bool elaborate_statement(struct elaborator *e, const struct statement *s)
{
    if ((s->kind == STATEMENT_OP || s->kind == STATEMENT_ASSIGN) && e->block == 0 &&
        !e->first_statement)
        e->first_statement = &s->location;
    switch (s->kind) {
    case STATEMENT_IMPORT:
        return require_top_level(e, s, "an import") && elaborate_import(e, s);
    case STATEMENT_PARAM:
        return require_top_level(e, s, "a param") && declare_name(e, s);
    case STATEMENT_LET:
    case STATEMENT_VIEW:
        return declare_name(e, s);
    case STATEMENT_LIBRARY:
        return require_top_level(e, s, "a library") && declare_library(e, s);
    case STATEMENT_KERNEL:
        return require_top_level(e, s, declares_function(s) ? "a function" : "a kernel") &&
               declare_kernel(e, s);
    case STATEMENT_DEF:
        return require_top_level(e, s, "a def") && declare_def(e, s);
    case STATEMENT_TENSOR:
        return declare_tensor(e, s);
    case STATEMENT_ENTRY:
        return require_top_level(e, s, "an entry") && elaborate_entry(e, s);
    case STATEMENT_FOR:
        return elaborate_for(e, s);
    case STATEMENT_IF:
        return elaborate_if(e, s);
    case STATEMENT_REPEAT:
        return elaborate_repeat(e, s);
    case STATEMENT_WHILE:
        return elaborate_while(e, s);
    case STATEMENT_CHECK:
        return elaborate_check(e, s);
    case STATEMENT_SWAP:
        return elaborate_swap(e, s);
    case STATEMENT_ON:
        return elaborate_on(e, s);
    case STATEMENT_TOKEN:
        return declare_token(e, s);
    case STATEMENT_OP:
        return elaborate_op(e, s);
    case STATEMENT_ASSIGN:
        return elaborate_assignment(e, s);
    }
    return false;
}

bool elaborate_list(struct elaborator *e, struct statement_list list)
{
    bool ok = true;
    for (const struct statement *s = list.first; s; s = s->next) {
        if (!take_step(e, &s->location, 1))
            return false;
        uint64_t outer = e->statement;
        e->statement = e->steps;
        size_t first_end = e->open_ends.count;
        follow_tensor_uses(e);
        ok &= elaborate_statement(e, s) && close_open_ends(e, first_end);
        follow_tensor_uses(e);
        e->open_ends.count = first_end;
        e->statement = outer;
    }
    return ok;
}

/* The top level is an entry if it does anything, or if there is no other. */
static bool settle_main(struct elaborator *e)
{
    struct module *module = e->module;
    const struct location *named = binding_of(e, intern_name(e->syntax, "main", 4))->entry;
    if (e->first_statement && named) {
        report_error(e->diagnostics, named,
                     "the statements at the top level already form the entry 'main'");
        report_note(e->diagnostics, e->first_statement, "this is the first of them");
        return false;
    }
    order_blocks(module, e->first_statement || module->blocks.count == 1);
    return true;
}

bool elaborate(struct syntax *syntax, const struct elaborate_options *options,
               struct module *module)
{
    struct elaborator e = {
        .syntax = syntax, .diagnostics = syntax->diagnostics, .module = module, .options = options};
    PUSH(module->blocks, (struct block){"main", NONE, .entry = 0});
    struct swap_scope top_level;
    open_swap_scope(&e, &top_level);
    bool ok = read_defines(&e) && elaborate_file(&e, syntax->root_path, syntax->root);
    close_swap_scope(&e);
    finish_aliases(&e);
    ok = ok && check_defines_used(&e) && settle_main(&e);
    free(e.defines.items);
    free(e.bindings.items);
    free(e.scope_starts.items);
    free(e.implementations.items);
    free(e.pending.items);
    free(e.open_ends.items);
    forget_constants(&e);
    free(e.open_files.items);
    free(e.imported.items);
    return ok && e.diagnostics->errors == 0;
}
