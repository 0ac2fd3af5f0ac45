/* Orders calls by the global variables that their code uses.
 *
 * A variable is a tensor if the graph names it or if something may write it. Any other never
 * changes, so it orders nothing and all instances share it. Host code is not analysed. A function
 * may use each variable that some kernel of its sources uses, and a host kernel each one that the
 * graph names. */
#include "compiler/ir/edit.h"
#include "compiler/passes/code_effects.h"
#include "compiler/toolchain/globals.h"

/* A variable that one kernel or function uses. */
struct variable_use {
    const struct called_kernel *called;
    const struct listed_image *image;
    const struct variable *variable;
    bool writes;
    bool reads; /* as its code shows. A cubin shows only that it reads some __constant__ */
    bool is_in_cubin;
};

struct survey {
    struct module *module;
    struct diagnostics *diagnostics;
    VECTOR(struct variable_use) uses;
};

/* NULL effects are the worst. What a variable points to counts as a part of it. */
static struct memory_use use_of(const struct effects *effects, const struct variable *variable)
{
    struct memory_use use = {.ways = !effects || effects->calls_unknown_code ? ESCAPES : 0};
    for (size_t i = 0; effects && i < effects->globals.count; i++)
        if (strcmp(effects->globals.items[i].symbol, variable->symbol) == 0)
            use.ways |= effects->globals.items[i].use.ways |
                        (effects->globals.items[i].indirect.certain_ways & ~(unsigned)IS_LOADED);
    return use;
}

static void survey_kernel(struct survey *s, const struct called_kernel *called)
{
    bool has_ptx = false;
    EACH(build, called->builds)
        has_ptx |= build->function->effects != NULL;
    EACH(build, called->builds)
        EACH(variable, build->image->variables) {
            struct memory_use use = use_of(build->function->effects, variable);
            bool reads = (use.ways & IS_LOADED) ||
                         (variable->is_constant_space && build->function->reads_constants);
            if (use.ways && (build->function->effects || !has_ptx))
                PUSH(s->uses, (struct variable_use){called, build->image, variable,
                                                    may_write(use) && !variable->is_constant_space,
                                                    reads, !has_ptx});
        }
}

static void survey_function(struct survey *s, const struct called_kernel *called)
{
    EACH(image, called->listing->images)
        EACH(variable, image->variables) {
            bool is_used = find_global(s->module, called->kernel->library, image, variable->symbol);
            EACH(function, image->functions)
                is_used = is_used || use_of(function->effects, variable).ways;
            if (is_used && is_cuda_source(image->file))
                PUSH(s->uses, (struct variable_use){called, image, variable, .writes = true});
        }
}

static bool is_followed(const struct survey *s, const struct variable_use *written)
{
    EACH(use, s->uses)
        EACH(build, use->called->builds) {
            const struct effects *effects = build->function->effects;
            for (size_t i = 0;
                 use->variable == written->variable && effects && i < effects->globals.count; i++)
                if (effects->globals.items[i].indirect.certain_ways &&
                    use->called != written->called &&
                    strcmp(effects->globals.items[i].symbol, use->variable->symbol) == 0)
                    return true;
        }
    return false;
}

/* The kernel that later follows such a pointer would use a tensor that it is not given. */
static bool check_kept_pointers(const struct survey *s)
{
    bool ok = true;
    EACH(use, s->uses)
        if (use->writes && use->called->kernel->is_implicit && use->called->escaping &&
            is_followed(s, use))
            ok = FAIL(
                s->diagnostics, use->called->escaping->location,
                "'%s' may keep this address in '%s' for another kernel, where gkc cannot follow "
                "it; pass the tensor to each kernel that uses it",
                use->called->kernel->name, use->variable->name);
    return ok;
}

static void add_use(struct module *module, struct kernel *kernel, const struct global *global,
                    bool writes)
{
    writes &= !global->is_const;
    EACH(use, kernel->globals)
        if (use->global == global) {
            use->writes |= writes;
            return;
        }
    POOL_PUSH(&module->context->pool, kernel->globals, (struct global_use){global, writes});
}

static struct global *global_of(const struct survey *s, const struct variable_use *use)
{
    return find_global(s->module, use->called->kernel->library, use->image, use->variable->symbol);
}

static void list_globals(struct survey *s, const called_list *called)
{
    EACH(use, s->uses)
        if (use->writes)
            add_global(s->module, use->called->kernel->library, use->called->listing, use->image,
                       use->variable, use->called->kernel->library->location);
    EACH(use, s->uses)
        if (global_of(s, use))
            add_use(s->module, use->called->kernel, global_of(s, use), use->writes);
    /* Host code is taken to do what its CUDA twin does. */
    EACH(c, *called)
        EACH(global, s->module->context->globals)
            if ((*global)->library == c->kernel->library && (*global)->symbols[HOST_CODE] &&
                c->builds.count == 0)
                add_use(s->module, c->kernel, *global, true);
}

static const char *place_text(struct pool *pool, uint8_t place)
{
    return place == GKP_ON_HOST ? "the host" : pool_format(pool, "device %u", place);
}

/* A kernel finds a variable in the memory of its own place, so no replica can stand in. */
static bool place_global(struct survey *s, const struct op *op, const struct global *global,
                         bool *is_placed)
{
    struct buffer *buffer = &s->module->buffers.items[global->buffer];
    struct pool *pool = &s->module->context->pool;
    uint8_t place = is_called_on_host(op) ? GKP_ON_HOST : op->place;
    if (!global->symbols[CUDA_CODE])
        return true;
    if (!*is_placed && place != GKP_ON_HOST)
        buffer->place = place;
    *is_placed = true;
    return buffer->place == place ||
           FAIL(s->diagnostics, op->location,
                "'%s' runs on %s and uses '%s', which is on %s; declare the library once for each, "
                "under different names",
                op->name, place_text(pool, place), buffer->name, place_text(pool, buffer->place));
}

static bool add_access(struct survey *s, struct op *op, struct global_use use)
{
    struct module *module = s->module;
    bool ok = true;
    EACH_ACCESS(other, module, op) {
        if (other->buffer != use.global->buffer || !(use.writes || (other->mode & WRITES)))
            continue;
        op->has_aliases = true;
        if (!op->kernel->is_implicit && !(other->mode & READS) && op->kernel->has_launch)
            ok = FAIL(
                s->diagnostics, other->location,
                "'%s' uses '%s' by name, so it cannot be a result too; assign a temporary first",
                op->name, module->buffers.items[other->buffer].name);
    }
    struct access access = whole_access(module, use.global->buffer, op->location);
    access.mode = READS | (use.writes ? WRITES : 0);
    access.argument = GKP_NO_INDEX;
    append_access(module, op, access);
    return ok;
}

static bool add_accesses(struct survey *s)
{
    bool ok = true, *is_placed = NEW_ARRAY(bool, s->module->tensor_count + 1);
    EACH(block, s->module->blocks)
        EACH(op, block->ops) {
            if (!op->kernel || op->kernel->globals.count == 0)
                continue;
            clone_accesses(s->module, op);
            EACH(use, op->kernel->globals)
                if (use->global->symbols[HOST_CODE] || !is_called_on_host(op))
                    ok &= place_global(s, op, use->global, &is_placed[use->global->tensor]) &&
                          add_access(s, op, *use);
        }
    free(is_placed);
    return ok;
}

/* By tensor. The compiler may have put a const variable's value in the code, so it must stay. */
static bool find_written(struct survey *s, bool *is_written)
{
    const struct module *module = s->module;
    bool ok = true, *is_const = NEW_ARRAY(bool, module->tensor_count + 1);
    EACH(global, module->context->globals)
        is_const[(*global)->tensor] = (*global)->is_const;
    EACH(block, module->blocks)
        EACH(op, block->ops)
            EACH_ACCESS(access, module, op) {
                const struct buffer *b =
                    writes_buffer(access) ? &module->buffers.items[access->buffer] : NULL;
                if (b && b->is_global && (is_written[b->tensor] = true) && is_const[b->tensor])
                    ok = FAIL(s->diagnostics, access->location,
                              "'%s' is const in its source, and cannot be written", b->name);
            }
    free(is_const);
    return ok;
}

static bool lacks_initialiser(struct catalogue *catalogue, const struct library *library,
                              const char *symbol, const char *file)
{
    look_up_library(catalogue, library, CUDA_KERNELS, NULL, OF_INITIALISERS);
    read_requests(catalogue);
    const struct listing *listing =
        look_up_library(catalogue, library, CUDA_KERNELS, NULL, OF_INITIALISERS);
    EACH(image, listing->images) {
        const struct variable *v = find_variable(&image->variables, symbol);
        if (v && v->has_initialiser && strcmp(image->file, file) == 0)
            return false;
    }
    return true;
}

static bool check_initialised(struct survey *s, struct catalogue *catalogue, const bool *is_written)
{
    bool ok = true;
    EACH(use, s->uses) {
        const struct library *library = use->called->kernel->library;
        const struct global *global = global_of(s, use);
        if (!use->reads || use->variable->has_initialiser || (global && is_written[global->tensor]))
            continue;
        if (!lacks_initialiser(catalogue, library, use->variable->symbol, use->image->file))
            continue;
        ok = FAIL(s->diagnostics, use->called->first_call,
                  "'%s' %s '%s', which has no initialiser in %s, and which nothing writes; set "
                  "it first, as in '%s.%s = ...;'",
                  use->called->kernel->name, use->is_in_cubin ? "may read" : "reads",
                  use->variable->name, use->image->file, library->name, use->variable->name);
    }
    return ok;
}

static bool is_zero_fill(const struct module *module, const struct op *op)
{
    const struct scalar_expression *value =
        &module->context->expressions.items[module->arguments.items[op->arguments.first + 1].index];
    return value->operation <= GKP_REAL && value->bits == 0;
}

/* A use by the graph itself, as a tensor. `is_defined` is by tensor. */
static bool check_named_use(struct survey *s, struct catalogue *catalogue, const struct op *op,
                            const struct access *access, bool *is_defined)
{
    const struct buffer *buffer = &s->module->buffers.items[access->buffer];
    struct global **global = s->module->context->globals.items;
    while ((*global)->tensor != buffer->tensor)
        global++;
    if (op->kind == FILL_OP && (*global)->is_opaque && !access->own_type && access->box == NONE &&
        !is_zero_fill(s->module, op))
        return FAIL(s->diagnostics, access->location,
                    "to gkc '%s' is bytes, and this would set each of them; assign to a member, or "
                    "to 'reinterpret(%s, f32)' with the type that it holds",
                    buffer->name, buffer->name);
    if (is_defined[buffer->tensor] || !(access->mode & READS) || !(*global)->starts_as_zeros ||
        !(*global)->symbols[CUDA_CODE])
        return true;
    is_defined[buffer->tensor] = true;
    return !lacks_initialiser(catalogue, (*global)->library, (*global)->symbols[CUDA_CODE],
                              (*global)->files.items[0]) ||
           FAIL(s->diagnostics, access->location,
                "this reads '%s', which has no initialiser in %s, and which nothing writes",
                buffer->name, (*global)->files.items[0]);
}

static bool check_named_uses(struct survey *s, struct catalogue *catalogue, bool *is_defined)
{
    bool ok = true;
    EACH(block, s->module->blocks)
        EACH(op, block->ops)
            EACH_ACCESS(access, s->module, op)
                if (touches(access) && access->argument != GKP_NO_INDEX &&
                    s->module->buffers.items[access->buffer].is_global)
                    ok &= check_named_use(s, catalogue, op, access, is_defined);
    return ok;
}

bool add_global_uses(struct module *module, struct catalogue *catalogue, const called_list *called,
                     struct diagnostics *d)
{
    struct survey s = {module, d, .uses = {0}};
    EACH(c, *called)
        if (c->listing)
            (c->kernel->is_function ? survey_function : survey_kernel)(&s, c);
    list_globals(&s, called);
    bool *is_written = NEW_ARRAY(bool, module->tensor_count + 1);
    bool ok = (module->context->globals.count == 0 ||
               (add_accesses(&s) && find_written(&s, is_written))) &&
              check_kept_pointers(&s) && check_initialised(&s, catalogue, is_written) &&
              check_named_uses(&s, catalogue, is_written);
    free(is_written);
    free(s.uses.items);
    return ok;
}
