/* Replaces a block's ops by those of a sequence. As in SSA renaming, each restored value gets a new
 * buffer, called a version, and later ops use the latest. The scheduler then sees ordinary
 * temporaries with short live ranges. */
#include "compiler/passes/placement.h"
#include "compiler/passes/remat.h"

struct rewriter {
    struct module *module;
    const struct remat_analysis *analysis;
    op_list made;
    uint32_t *current; /* by original buffer: its latest version */
    size_t *made_by;   /* by original buffer: the action that made that version, from 1 */
    size_t buffer_count, action;
    uint32_t *spills; /* by value: its copy on the host */
    bool *has_run;    /* by the problem's op */
};

static uint32_t new_version(struct rewriter *r, uint32_t buffer)
{
    PUSH(r->module->buffers, r->module->buffers.items[buffer]);
    return (uint32_t)r->module->buffers.count - 1;
}

static void rename_buffers(struct rewriter *r, const struct op *op)
{
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        struct access *access = edit_access(r->module, op, i);
        access->buffer =
            access->buffer < r->buffer_count ? r->current[access->buffer] : access->buffer;
    }
    EACH_BODY(body, r->module, op)
        EACH(inner, r->module->blocks.items[*body].ops)
            rename_buffers(r, inner);
}

static void version_written(struct rewriter *r, const struct op *op)
{
    EACH_ACCESS(access, r->module, op) {
        if (!holds_data(r->module, access) || !(access->mode & WRITES) ||
            r->module->buffers.items[access->buffer].is_counters ||
            r->made_by[access->buffer] == r->action)
            continue;
        r->made_by[access->buffer] = r->action;
        r->current[access->buffer] = new_version(r, access->buffer);
    }
}

static void emit_op(struct rewriter *r, uint32_t position, bool is_recomputed)
{
    struct op op = r->module->blocks.items[EXTRACTED_BLOCK].ops.items[r->analysis->order[position]];
    if (is_recomputed) {
        version_written(r, &op);
        op.is_coherence_copy = false;
    }
    op.is_for_limit |= r->has_run[position];
    r->has_run[position] = true;
    clone_accesses(r->module, &op);
    rename_buffers(r, &op);
    PUSH(r->made, op);
}

static void emit_transfer(struct rewriter *r, struct action action)
{
    uint32_t value = value_made(&r->analysis->problem, action.instruction);
    uint32_t buffer = r->analysis->buffers.items[value];
    uint32_t to = new_version(r, buffer),
             from = action.is_spill ? r->current[buffer] : r->spills[value];
    const struct location *location = r->module->buffers.items[buffer].location;
    *(action.is_spill ? &r->spills[value] : &r->current[buffer]) = to;
    if (action.is_spill)
        r->module->buffers.items[to].place = GKP_PINNED;
    struct op op = new_transfer(r->module, location, whole_access(r->module, to, location),
                                whole_access(r->module, from, location));
    op.name = action.is_spill ? "spill" : "fetch";
    r->module->level = PLACED_LEVEL;
    PUSH(r->made, op);
}

void rewrite_block(struct module *module, const struct remat_analysis *analysis,
                   const action_list *actions)
{
    invalidate_analyses(module);
    const struct remat_problem *problem = &analysis->problem;
    size_t count = module->buffers.count;
    struct pool pool = {0};
    struct rewriter r = {module, analysis, .buffer_count = count};
    r.current = POOL_ARRAY(&pool, uint32_t, count);
    r.made_by = POOL_ARRAY(&pool, size_t, count);
    r.spills = POOL_ARRAY(&pool, uint32_t, problem->value_count);
    r.has_run = POOL_ARRAY(&pool, bool, problem->op_count);
    for (uint32_t i = 0; i < count; i++)
        r.current[i] = i;
    EACH(action, *actions) {
        r.action++;
        if (action->instruction < problem->op_count)
            emit_op(&r, action->instruction, false);
        EACH_IN_ROW(member, analysis->members, action->instruction)
            emit_op(&r, *member, true);
        if (is_fetch(problem, action->instruction))
            emit_transfer(&r, *action);
    }
    replace_ops(&module->blocks.items[EXTRACTED_BLOCK], r.made);
    pool_free(&pool);
}
