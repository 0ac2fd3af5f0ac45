/* Sets up the elaborator, connects it to its builder, and runs it on the root file. */
#include <sys/resource.h>

#include "compiler/front/aliases.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/prelude.h"
#include "compiler/front/statements.h"
#include "compiler/ir/exact_boxes.h"

void note_top_level_work(struct elaborator *e, const struct location *location)
{
    if (current_block(e->ir)->entry == 0 && !e->first_statement)
        e->first_statement = location;
}

static void on_access(struct ir_builder *ir, const struct view *view, unsigned mode,
                      const struct location *location)
{
    struct elaborator *e = ir->listener;
    if (mode & WRITES)
        protect_pending_reads(e, view);
    if (view->tensor) {
        view->tensor->untouched = false;
        note_tensor_use(e->aliases, view, mode, location);
    }
}

static bool before_check(struct ir_builder *ir, struct condition *c,
                         const struct location *location)
{
    struct elaborator *e = ir->listener;
    note_top_level_work(e, location);
    return restore_names_unless(e->swap_scope, c, location);
}

static void on_broadcast(struct ir_builder *ir, const struct location *a,
                         const struct shape *a_shape, const struct location *b,
                         const struct shape *b_shape)
{
    settle_open_ends(ir->listener, a, a_shape, b, b_shape);
}

/* The top level is an entry if it does anything, or if there is no other. */
static bool settle_main(struct elaborator *e)
{
    struct module *module = e->module;
    const struct location *named = binding_of(e, intern_name(e->syntax, "main", 4))->entry;
    if (e->first_statement && named)
        return ERROR(e, named, "the statements at the top level already form the entry 'main'") ||
               NOTE(e, e->first_statement, "this is the first of them");
    order_blocks(module, e->first_statement || module->blocks.count == 1);
    return true;
}

/* Expressions at the limit of nesting need more than the usual 8 MiB. Returns the old limit. */
static struct rlimit allow_deep_recursion(void)
{
    struct rlimit old;
    getrlimit(RLIMIT_STACK, &old);
    setrlimit(RLIMIT_STACK,
              &(struct rlimit){MIN(MAX(old.rlim_cur, 64 << 20), old.rlim_max), old.rlim_max});
    return old;
}

bool elaborate(struct syntax *syntax, const struct elaborate_options *options,
               struct module *module)
{
    struct ir_builder ir = new_ir_builder(module, syntax->diagnostics);
    struct scopes scopes = {0};
    struct aliases aliases = {.ir = &ir};
    struct swap_scope top_level = {.ir = &ir};
    struct elaborator e = {syntax,  options,        &ir,
                           module,  ir.diagnostics, ir.pool,
                           &scopes, &aliases,       .swap_scope = &top_level};
    module->context->math = options->math;
    ir.listener = &e;
    ir.on_access = on_access;
    ir.before_check = before_check;
    ir.on_broadcast = on_broadcast;
    begin_entry(&ir, "main");
    open_prelude(&e);
    struct rlimit stack = allow_deep_recursion();
    bool ok = read_defines(&e) && elaborate_file(&e, syntax->root_path, syntax->root);
    setrlimit(RLIMIT_STACK, &stack);
    close_swap_scope(&top_level);
    finish_aliases(&aliases);
    ok = ok && check_defines_used(&e) && settle_main(&e);
    if (ok)
        complete_buffers(&ir);
    ok = ok && fit_buffers_to_views(module, e.diagnostics);
    free(scopes.bindings.items);
    pool_free(&ir.scratch);
    return ok && e.diagnostics->errors == 0;
}
