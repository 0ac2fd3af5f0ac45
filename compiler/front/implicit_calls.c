/* Decides the modes of a call without a declaration from the real code, and makes the call. */
#include <inttypes.h>

#include "compiler/front/evaluate.h"
#include "compiler/front/implicit.h"
#include "compiler/front/statements.h"

struct implicit_call {
    struct elaborator *e;
    struct given_call given;
    struct callee callees[CODE_KINDS];
    struct slot *slots[CODE_KINDS]; /* by given; NULL for a kind of code without the function */
    const struct slot *chosen;      /* the CUDA code's, if it has any */
    enum parameter_mode *modes;
    bool has_aliases;
};

bool is_implicit_call(struct elaborator *e, const struct expression *x)
{
    if (x->kind != EXPR_CALL || !x->qualifier)
        return x->kind == EXPR_LAUNCH;
    const struct library *library = binding_of(e, x->qualifier->name)->library;
    const struct name_binding *binding = binding_of(e, x->word.name);
    for (const struct signature *s = binding->kernels; s; s = s->namesake)
        if (s->kernel->library == library)
            return false;
    return library && !binding->abandoned && !is_own_code(library);
}

/* One launch serves both kinds of code, so they must take the same bytes. */
static bool check_twins(const struct implicit_call *c)
{
    const struct callee *host = &c->callees[HOST_CODE], *cuda = &c->callees[CUDA_CODE];
    bool agree = takes_a_call(host->function) == takes_a_call(cuda->function);
    for (size_t i = 0; i < c->given.givens.count; i++) {
        const struct slot *a = &c->slots[HOST_CODE][i], *b = &c->slots[CUDA_CODE][i];
        agree &= a->type == b->type && a->offset == b->offset && a->real->size == b->real->size;
    }
    return agree || ERROR(c->e, &c->given.syntax->word.location,
                          "'%s' has other parameters in %s than in %s",
                          c->given.syntax->word.name->text, host->file, cuda->file);
}

static bool check_callees(const struct implicit_call *c)
{
    const struct callee *cuda = &c->callees[CUDA_CODE];
    const struct expression *x = c->given.syntax;
    const char *name = x->word.name->text;
    if (!cuda->function)
        return true;
    if (cuda->listing->kind == CUDA_FUNCTIONS && !takes_a_call(cuda->function))
        return ERROR(
            c->e, &x->word.location,
            "'%s' in %s is host code, which gkc can call only if it first takes a 'gkrt_call "
            "*' and launches on its stream; otherwise write its launches here",
            name, cuda->file);
    if (c->callees[HOST_CODE].function)
        return check_twins(c);
    return cuda->listing->kind == CUDA_FUNCTIONS || (x->kind == EXPR_LAUNCH && x->second) ||
           ERROR(c->e, &x->word.location,
                 "'%s' is a CUDA kernel; launch it as '%s.%s<<<grid, block>>>(...)'", name,
                 c->given.library->name, name);
}

static bool is_const(const struct real_parameter *real, enum passed_as as)
{
    return as == AS_POINTERS ? real->entries_are_const : real->points_to_const;
}

/* What all the code does through one pointer. Host code writes unless the pointer is const. */
static struct pointer_effect effect_of(const struct implicit_call *c, size_t i)
{
    struct pointer_effect all = {0};
    for (int kind = CODE_KINDS; kind-- > 0;) {
        const struct callee *callee = &c->callees[kind];
        if (!callee->function)
            continue;
        const struct slot *slot = &c->slots[kind][i];
        if (callee->listing->kind == CUDA_KERNELS)
            all = effect_on_pointer(callee->listing, callee->function->symbol, slot->parameter,
                                    slot->offset);
        else
            all.use.ways |=
                is_const(slot->real, c->given.givens.items[i].passed_as) ? IS_LOADED : ESCAPES;
        if (callee->listing->kind != CUDA_KERNELS && c->given.givens.items[i].passed_as)
            all.indirect.ways |= all.use.ways;
    }
    return all;
}

static bool is_writable(struct elaborator *e, const struct given *given)
{
    struct diagnostics *d = e->diagnostics;
    e->diagnostics = SILENTLY;
    bool is = require_writable(e, &given->view, &given->syntax->location);
    e->diagnostics = d;
    return is;
}

static bool check_out(const struct implicit_call *c, const struct given *given,
                      struct memory_use use)
{
    const char *name = c->given.syntax->word.name->text;
    const struct location *at = &given->syntax->location;
    return (use.ways & (IS_STORED | ESCAPES)) ||
           (use.ways & IS_UPDATED_ATOMICALLY
                ? ERROR(c->e, &given->mode->location,
                        "'%s' only updates '%.*s' atomically, which needs a value to start from; "
                        "without 'out', what was never written is zero",
                        name, QUOTE(at))
                : ERROR(c->e, &given->mode->location, "'%s' does not write '%.*s'", name,
                        QUOTE(at)));
}

/* Such as `x + 2`, which was pasted from C. */
static bool is_pointer_arithmetic(struct elaborator *e, const struct expression *x)
{
    if (x->kind != EXPR_BINARY || (x->symbol != '+' && x->symbol != '-') ||
        has_tensors(e, x->first) == has_tensors(e, x->second))
        return false;
    struct diagnostics *d = e->diagnostics;
    struct value number;
    e->diagnostics = SILENTLY;
    bool is_integer =
        evaluate_number(e, has_tensors(e, x->first) ? x->second : x->first, &number) &&
        !number.real;
    e->diagnostics = d;
    return is_integer;
}

static bool choose_mode(struct implicit_call *c, size_t i)
{
    const struct given *given = &c->given.givens.items[i];
    const struct real_parameter *real = c->chosen[i].real;
    const struct location *at = &given->syntax->location;
    const char *name = c->given.syntax->word.name->text;
    enum parameter_mode *mode = &c->modes[i];
    /* Nothing is known of when a kernel stores through a pointer that may be null. */
    *mode = given->kind == GIVEN_NULL ? (may_write(effect_of(c, i).use) ? MODE_INOUT : MODE_IN)
                                      : MODE_VALUE;
    if (given->kind != GIVEN_TENSOR || !(given->passed_as || may_be_pointer(real)))
        return true;
    if (!given->passed_as && is_pointer_arithmetic(c->e, given->syntax))
        return ERROR(c->e, at,
                     "this adds to each element, and does not move a pointer; pass a view, as in "
                     "'x[2:]', or give the sum a name first");
    struct pointer_effect effect = effect_of(c, i);
    if (given->passed_as)
        effect = (struct pointer_effect){.use = use_of_tensor(effect, given->passed_as)};
    if (given->mode) {
        *mode = (enum parameter_mode)word_index(mode_names, given->mode->name->text);
        bool is_result = *mode == MODE_OUT && given->entries.count == 0; /* which is one tensor */
        /* A kernel that does += writes all of it, as promised, and yet needs the old value. */
        if (*mode == MODE_OUT && (!is_result || effect.use.reads_first))
            *mode = MODE_INOUT;
        return *mode == MODE_IN || (require_writable(c->e, &given->view, at) &&
                                    (!is_result || check_out(c, given, effect.use)));
    }
    if (effect.indirect.certain_ways)
        return ERROR(
            c->e, at,
            "'%s' follows pointers that it loads from '%.*s'; pass the tensors as pointers(a, "
            "b), or give this a mode if they point to none of the graph's",
            name, QUOTE(at));
    /* Only where the worst cannot be assumed does `const` count for CUDA code. */
    bool is_certain = effect.use.certain_ways & (IS_STORED | IS_UPDATED_ATOMICALLY);
    *mode = may_write(effect.use) &&
                    (is_certain || !is_const(real, given->passed_as) || is_writable(c->e, given))
                ? MODE_INOUT
                : MODE_IN;
    return *mode == MODE_IN || require_writable(c->e, &given->view, at) ||
           (is_certain ? NOTE(c->e, NULL, "'%s' writes it", name)
                       : NOTE(c->e, NULL,
                              "'%s' may write it, for all that gkc can tell; if it does not, pass "
                              "'in %.*s'",
                              name, QUOTE(at)));
}

/* The views that a given stands for. */
static const struct view *views_of(const struct given_call *call, const struct given *given,
                                   size_t *count)
{
    *count = MAX(given->entries.count, 1);
    return given->entries.count ? call->entries.items + given->entries.first : &given->view;
}

static bool givens_overlap(const struct implicit_call *c, size_t i, size_t k)
{
    size_t own_count, other_count;
    const struct view *own = views_of(&c->given, &c->given.givens.items[i], &own_count),
                      *other = views_of(&c->given, &c->given.givens.items[k], &other_count);
    for (const struct view *a = own; a < own + own_count; a++)
        for (const struct view *b = other; b < other + other_count; b++)
            if (a != b && views_overlap(c->e->ir, a, b))
                return true;
    return false;
}

/* An empty view is usually passed as a null pointer. One that begins where another argument ends is
 * an end pointer, and is passed as the element before it, plus one. */
static void find_end_pointer(struct implicit_call *c, size_t i)
{
    struct given *given = &c->given.givens.items[i];
    struct view last = given->view;
    struct shape shape = view_shape(&last);
    if (given->kind != GIVEN_TENSOR || given->passed_as || c->modes[i] == MODE_VALUE ||
        varying_axes(&shape) || shape.rank == 0 || shape.extents[0] != 0 ||
        last.lo[last.axes[0]] == 0)
        return;
    for (uint32_t axis = 0; axis < shape.rank; axis++)
        last.lo[last.axes[axis]] = last.hi[last.axes[axis]] - 1;
    shape.extents[0] = 1;
    for (size_t k = 0; element_count(&shape) > 0 && k < c->given.givens.count; k++) {
        const struct given *other = &c->given.givens.items[k];
        if (other->kind != GIVEN_TENSOR || c->modes[k] == MODE_VALUE ||
            !views_overlap(c->e->ir, &last, &other->view))
            continue;
        /* What is written from the end backwards lies in the other. */
        if (c->modes[i] != MODE_IN)
            c->modes[i] = c->modes[k] = MODE_INOUT;
        given->is_past_end = c->has_aliases = true;
    }
    if (given->is_past_end)
        given->view = last;
}

/* As in C, arguments may overlap. A result must then stay where the others are. */
static void find_aliases(struct implicit_call *c)
{
    const struct given *givens = c->given.givens.items;
    for (size_t i = 0; i < c->given.givens.count; i++)
        for (size_t k = 0;
             c->modes[i] != MODE_IN && c->modes[i] != MODE_VALUE && k < c->given.givens.count; k++)
            if (givens[k].kind == GIVEN_TENSOR && c->modes[k] != MODE_VALUE &&
                givens_overlap(c, i, k)) {
                c->modes[i] = MODE_INOUT;
                c->has_aliases = true;
            }
}

static bool asks_for_stride(const struct expression *x)
{
    return x &&
           (is_call_of(x, "stride") ||
            (x->kind == EXPR_BINARY && (asks_for_stride(x->first) || asks_for_stride(x->second))));
}

static bool can_be_tried(const struct implicit_call *c)
{
    return !c->callees[HOST_CODE].function && c->callees[CUDA_CODE].listing->kind == CUDA_KERNELS;
}

/* A number that equals the stride may be there by chance, so a trial must later confirm it. */
static bool is_told(const struct implicit_call *c, struct given *view, uint64_t stride)
{
    struct shape shape = view_shape(&view->view);
    uint64_t bytes = stride * gk_types[view_type(c->e->ir, &view->view)].size;
    bool is_a_length = false;
    unsigned equal = 0;
    EACH(given, c->given.givens) {
        if (given->kind != GIVEN_NUMBER || given->value.real)
            continue;
        uint64_t number = given->value.expression == NONE
                              ? (uint64_t)given->value.number.integer
                              : facts_about(c->e->module, given->value.expression).fingerprint;
        if (number != stride && number != bytes)
            continue;
        if (asks_for_stride(given->syntax))
            return true;
        equal++;
        for (uint32_t first = 0; first < shape.rank; first++) {
            uint64_t product = 1;
            for (uint32_t axis = first; axis < shape.rank; axis++)
                is_a_length |= (product *= fingerprint_of_axis(&shape, axis)) == number;
        }
    }
    view->guesses_stride = true;
    return equal > is_a_length && can_be_tried(c);
}

/* A kernel that is not told a view's stride takes it for dense, and would leave the view. */
static bool check_strides(const struct implicit_call *c, struct given *given)
{
    const struct location *at = &given->syntax->location;
    struct shape shape = view_shape(&given->view);
    struct index_map map = view_map(c->e->ir, &given->view);
    uint64_t dense = element_count(&shape) != 0;
    if (view_slides(&given->view))
        return ERROR(c->e, at,
                     "'%.*s' both moves and changes its length, so '%s' needs a declaration; or "
                     "pass the whole tensor, and the offset",
                     QUOTE(at), c->given.syntax->word.name->text);
    for (uint32_t axis = shape.rank; dense && axis-- > 0;
         dense *= fingerprint_of_axis(&shape, axis)) {
        uint64_t stride = fingerprint_of_step(&map, axis);
        if (shape.extents[axis] > 1 && stride != dense && !is_told(c, given, stride))
            return ERROR(c->e, at,
                         "'%.*s' has %s on axis %u, which '%s' must be told; pass "
                         "'stride(%.*s, %u)', or whole rows, or a copy",
                         QUOTE(at), stride_text(c->e, &given->view, axis).text, axis,
                         c->given.syntax->word.name->text, QUOTE(at), axis);
        dense = shape.extents[axis] > 1 ? stride : dense;
    }
    return true;
}

static bool settle_arguments(struct implicit_call *c)
{
    size_t count = c->given.givens.count;
    for (int kind = 0; kind < CODE_KINDS; kind++) {
        if (!c->callees[kind].function)
            continue;
        c->chosen = c->slots[kind] = NEW_ARRAY(struct slot, count);
        if (!match_slots(c->e, &c->given, &c->callees[kind], c->slots[kind], c->e->diagnostics))
            return false;
    }
    if (!check_callees(c))
        return false;
    c->modes = NEW_ARRAY(enum parameter_mode, count);
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        struct given *given = &c->given.givens.items[i];
        ok &= choose_mode(c, i) && (given->kind != GIVEN_TENSOR || given->passed_as ||
                                    c->modes[i] == MODE_VALUE || check_strides(c, given));
    }
    for (size_t i = 0; ok && i < count; i++)
        find_end_pointer(c, i);
    if (ok)
        find_aliases(c);
    return ok;
}

enum { GRID, BLOCK, SHARED, STREAM, CLUSTER, COOPERATIVE, SETTING_COUNT };
static const char *const setting_names[] = {"grid",    "block",       "shared", "stream",
                                            "cluster", "cooperative", NULL};

static bool read_setting(struct elaborator *e, const struct expression *x, int setting,
                         struct clause *clause)
{
    const char *name = setting_names[setting];
    bool has_axes = x->kind == EXPR_GROUP || x->kind == EXPR_LIST || is_call_of(x, "dim3");
    *clause = (struct clause){x->location, word_at(e, name, x->location), .values = x->items};
    if (!has_axes) {
        struct expression *alone = POOL_INIT(e->pool, struct expression, *x);
        alone->next = NULL;
        clause->values = (struct expression_list){alone, alone, 1};
    }
    if (setting == STREAM && (x->kind != EXPR_INTEGER || x->integer != 0))
        return ERROR(e, &x->location, "gkc chooses the stream; leave it out");
    size_t most = setting == SHARED || setting >= COOPERATIVE ? 1 : 3;
    return (clause->values.count > 0 && clause->values.count <= most) ||
           ERROR(e, &x->location, most == 1 ? "'%s' is one number" : "a %s has 1 to 3 extents",
                 name);
}

/* Gives the signature the settings between the brackets, which `clauses` holds. */
static bool read_configuration(const struct implicit_call *c, const struct expression *group,
                               struct clause clauses[SETTING_COUNT], struct signature *signature)
{
    struct elaborator *e = c->e;
    int next = GRID;
    for (const struct expression *x = group->items.first; x; x = x->next) {
        int setting = x->kind == EXPR_NAMED
                          ? choose_word(e, &x->word, setting_names, "a setting of a launch")
                          : next++;
        if (setting < 0)
            return false;
        if (next > STREAM + 1 || clauses[setting].keyword.name)
            return ERROR(e, &x->location,
                         "write '<<<grid, block>>>' or '<<<grid, block, shared>>>'");
        if (!read_setting(e, x->kind == EXPR_NAMED ? x->first : x, setting, &clauses[setting]))
            return false;
    }
    const struct clause **slots[] = {&signature->grid, &signature->block, &signature->shared, NULL,
                                     &signature->cluster};
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        if (slots[i] && clauses[i].keyword.name)
            *slots[i] = &clauses[i];
    const struct function *cuda = c->callees[CUDA_CODE].function;
    bool is_cooperative = cuda && cuda->syncs_grid;
    clauses[COOPERATIVE].location = group->location;
    if (clauses[COOPERATIVE].keyword.name &&
        !evaluate_condition(e, clauses[COOPERATIVE].values.first, &is_cooperative))
        return false;
    clauses[COOPERATIVE].keyword = word_at(e, "cooperative", group->location);
    signature->cooperative = is_cooperative ? &clauses[COOPERATIVE] : NULL;
    return (signature->grid && signature->block) ||
           ERROR(e, &group->location, "a launch needs a grid and a block, as in '<<<64, 256>>>'");
}

/* For the call that was made last. */
static bool check_launch(const struct implicit_call *c, const struct kernel *kernel)
{
    const struct module *module = c->e->ir->module;
    const struct function *cuda = c->callees[CUDA_CODE].function;
    const struct expression *x = c->given.syntax;
    if (!cuda || !kernel->has_launch)
        return true;
    const struct op *op = current_op(c->e->ir);
    bool is_zero[GKP_LAUNCH_FIELDS];
    for (int i = 0; i < GKP_LAUNCH_FIELDS; i++) {
        int64_t value;
        is_zero[i] =
            op->launch != NONE &&
            is_constant_integer(module->context, op_launch(module, op)->fields[i], &value) &&
            value == 0;
    }
    if (!is_zero[0] && !is_zero[1] && !is_zero[2]) {
        if (cuda->has_dynamic_shared && is_zero[GKP_SHARED])
            report_warning(c->e->diagnostics, &x->second->location,
                           "'%s' has 'extern __shared__' memory, and this gives it none",
                           x->word.name->text);
        return true;
    }
    EACH_ACCESS(access, module, op)
        if (access->mode == WRITES && holds_data(module, access))
            return ERROR(c->e, &x->second->location, "this grid is empty, so nothing writes '%.*s'",
                         QUOTE(access->location));
    return true;
}

static bool make_call(struct implicit_call *c)
{
    struct elaborator *e = c->e;
    const struct expression *x = c->given.syntax;
    const struct signature *shared =
        find_implicit_signature(e, &c->given, c->callees, c->chosen, c->modes);
    if (!shared)
        return false;
    struct signature signature = *shared;
    struct clause clauses[SETTING_COUNT] = {0};
    if (signature.kernel->has_launch && !read_configuration(c, x->second, clauses, &signature))
        return false;
    signature.formals = memcpy(NEW_ARRAY(struct formal, signature.formal_count), shared->formals,
                               signature.formal_count * sizeof *shared->formals);
    struct call call = {&signature, x, NEW_ARRAY(struct actual, signature.formal_count),
                        .has_aliases = c->has_aliases};
    struct target *targets = NEW_ARRAY(struct target, signature.formal_count);
    const struct given *given = c->given.givens.items;
    bool ok = true;
    for (uint32_t i = 0; i < signature.formal_count; i++) {
        struct actual *actual = &call.actuals[i];
        actual->location = &x->location;
        if (mode_of(&call, i) == MODE_SCRATCH || signature.kernel->parameters[i].is_filler)
            continue;
        actual->location = &given->syntax->location;
        actual->absent = given->kind == GIVEN_NULL;
        actual->is_past_end = given->is_past_end;
        actual->guesses_stride = given->guesses_stride;
        if (mode_of(&call, i) == MODE_OUT)
            *(actual->target = &targets[i]) =
                (struct target){given->syntax, .exists = true, .view = given->view};
        bool has_view = given->kind == GIVEN_TENSOR && given->entries.count == 0;
        ok &= actual->absent ||
              ((!given->passed_as || pass_as(e, &signature, i, given->passed_as, given->pass)) &&
               give_argument(e, &call, i, given->syntax, has_view ? &given->view : NULL));
        given++;
    }
    ok = finish_call(e, &call, ok) && check_launch(c, signature.kernel);
    free(targets);
    free(signature.formals);
    return ok;
}

/* This round is thrown away. It goes on as if the results were written, to find what else it needs.
 */
static bool pretend(struct implicit_call *c)
{
    struct ir_builder *ir = c->e->ir;
    EACH(given, c->given.givens)
        if (given->kind == GIVEN_TENSOR && given->mode && is_word(*given->mode, "out"))
            emit_fill(ir, &given->view, constant_expression(ir->module->context, gk_integer(0)),
                      &given->syntax->location);
    return true;
}

bool call_implicitly(struct elaborator *e, const struct expression *x)
{
    struct implicit_call c = {e, .given = {x, .library = find_library(e, x->qualifier)}};
    bool is_pending = false;
    bool ok = c.given.library && name_callee(e, &c.given) && evaluate_givens(e, &c.given) &&
              find_callees(e, &c.given, c.callees, &is_pending) &&
              (is_pending ? pretend(&c) : settle_arguments(&c) && make_call(&c));
    free(c.given.givens.items);
    free(c.given.arguments.items);
    free(c.given.entries.items);
    free(c.slots[HOST_CODE]);
    free(c.slots[CUDA_CODE]);
    free(c.modes);
    return ok;
}
