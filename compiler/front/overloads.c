/* Finds the real function that a call without a declaration means: by its name, and among overloads
 * by its arguments. */
#include <ctype.h>

#include "compiler/front/implicit.h"
#include "compiler/front/statements.h"

/* The functions that one name may mean, each once. */
struct overloads {
    const struct listing *listing;
    VECTOR(struct callee) callees;
};

struct matching {
    struct elaborator *e;
    const struct given_call *call;
    const struct callee *callee;
    struct diagnostics *diagnostics;
    struct pool pool; /* for messages */
};

static const char *name_of(const struct matching *m)
{
    return m->call->syntax->word.name->text;
}

static const char *describe_slot(struct matching *m, const struct slot *slot)
{
    const struct function *f = m->callee->function;
    return pool_format(&m->pool, "%sparameter %u of '%s' is %s",
                       slot->real == &f->parameters[slot->parameter] ? "" : "that member of ",
                       slot->parameter + 1 - takes_a_call(f), name_of(m),
                       describe_real(&m->pool, slot->real));
}

static bool match_tensor(struct matching *m, const struct given *given, struct slot *slot)
{
    const struct location *at = &given->syntax->location;
    struct shape shape = view_shape(&given->view);
    slot->type = view_type(m->e->ir, &given->view);
    return slot->real->passing == PASSED_SOMEHOW || element_fits(slot->type, slot->real) ||
           ERROR(m, at, "'%.*s' is %s, but %s", QUOTE(at), shape_text(slot->type, &shape).text,
                 describe_slot(m, slot)) ||
           NOTE(m, NULL, "where the host code casts the pointer, write reinterpret(x, TYPE)");
}

/* Code without types may not even say whether a parameter is a float. */
static bool match_value(struct matching *m, const struct given *given, struct slot *slot)
{
    const struct real_parameter *real = slot->real;
    const struct location *at = &given->syntax->location;
    bool is_tensor = given->kind == GIVEN_TENSOR;
    slot->type = is_tensor ? view_type(m->e->ir, &given->view) : given->value.type;
    if (is_tensor) {
        struct shape shape = view_shape(&given->view);
        if (element_count(&shape) != 1)
            return ERROR(m, at, "'%.*s' is %s, but %s", QUOTE(at),
                         shape_text(slot->type, &shape).text, describe_slot(m, slot)) ||
                   (real->size >= sizeof(uint64_t) && real->element_class != REAL_FLOAT &&
                    NOTE(m, NULL,
                         "a texture is passed as texture(x), and a tensor map as tensor_map(x, "
                         "box=[...])"));
    }
    if (given->mode)
        return ERROR(m, &given->mode->location, "only a pointer has a mode, and %s",
                     describe_slot(m, slot));
    bool is_vague = real->element_class == REAL_UNKNOWN || real->element_class == REAL_INTEGER;
    if (is_vague && (is_tensor || given->value.strength != WEAK) &&
        element_fits(slot->type, real) && (!real->fields || class_of(slot->type) == COMPLEXES))
        return true;
    if (natural_type(real, &slot->type))
        return !gk_is_integral(slot->type) || is_tensor || !given->value.real ||
               ERROR(m, at, "this is a float, but %s", describe_slot(m, slot));
    if (real->text && *real->text != '.')
        return ERROR(m, at, "this is a number, but %s; give its members as {a, b}",
                     describe_slot(m, slot));
    return ERROR(m, at, "%s, and %s does not say more; give this its type, as in i32(n) or f32(x)",
                 describe_slot(m, slot), m->callee->file);
}

static bool match_given(struct matching *m, const struct given *given, struct slot *slot)
{
    const struct location *at = &given->syntax->location;
    if (given->passed_as) {
        /* Host code takes a plain pointer for a texture or a tensor map. */
        bool is_plain =
            m->callee->listing->kind == HOST_FUNCTIONS && given->passed_as != AS_POINTERS;
        slot->type = view_type(m->e->ir, &given->view);
        return is_plain ? match_tensor(m, given, slot)
                        : fits_as_passed(&(struct kernel_parameter){.passed_as = given->passed_as},
                                         slot->real) ||
                              ERROR(m, &given->pass->location, "this is passed as %s(...), but %s",
                                    passed_as_names[given->passed_as], describe_slot(m, slot));
    }
    if (given->kind == GIVEN_TENSOR && may_be_pointer(slot->real))
        return match_tensor(m, given, slot);
    slot->type = GKRT_U8;
    if (given->kind == GIVEN_NULL)
        return may_be_pointer(slot->real) ||
               ERROR(m, at, "this is a null pointer, but %s", describe_slot(m, slot));
    if (slot->real->passing == PASSED_BY_POINTER)
        return ERROR(m, at, "this is a number, but %s; a null pointer is written 'null'",
                     describe_slot(m, slot));
    return match_value(m, given, slot);
}

static bool match_argument(struct matching *m, const struct given_argument *argument,
                           uint32_t parameter, struct slot *slots)
{
    const struct real_parameter *real = &m->callee->function->parameters[parameter];
    const struct location *at = &argument->syntax->location;
    struct slot whole = {real, .parameter = parameter};
    uint32_t count = argument->givens.count;
    if (!argument->is_struct && real->field_count != 1)
        return match_given(m, &m->call->givens.items[argument->givens.first],
                           (slots[argument->givens.first] = whole, &slots[argument->givens.first]));
    if (may_be_pointer(real) || real->element_class != REAL_UNKNOWN)
        return ERROR(m, at, "this is a struct, but %s", describe_slot(m, &whole));
    if (!real->fields && (count > 0 || real->size > 1))
        return ERROR(m, at, "%s, whose members gkc cannot see; give '%s' a declaration",
                     describe_slot(m, &whole), name_of(m));
    if (count != real->field_count)
        return ERROR(m, at, "this has %u member%s, but %s, which has %u", count, plural(count),
                     describe_slot(m, &whole), real->field_count);
    for (uint32_t k = 0, i = argument->givens.first; k < count; k++, i++) {
        slots[i] = (struct slot){&real->fields[k], parameter, .offset = real->fields[k].offset};
        if (!match_given(m, &m->call->givens.items[i], &slots[i]))
            return false;
    }
    return true;
}

static const char *list_parameters(struct pool *pool, const struct function *f)
{
    const char *list = "";
    for (uint32_t i = takes_a_call(f); i < f->parameter_count; i++)
        list = pool_format(pool, "%s%s%s", list, *list ? ", " : "",
                           describe_real(pool, &f->parameters[i]));
    return list;
}

static bool match_all(struct matching *m, struct slot *slots)
{
    const struct function *f = m->callee->function;
    const struct location *at = &m->call->syntax->location;
    uint32_t first = takes_a_call(f), count = f->parameter_count - first;
    if (!f->has_parameters)
        return ERROR(m, at, "%s does not show the parameters of '%s', so that needs a declaration",
                     m->callee->file, name_of(m));
    if (count != m->call->arguments.count)
        return ERROR(m, at, "'%s' takes %u argument%s, but is given %zu", name_of(m), count,
                     plural(count), m->call->arguments.count) ||
               (count > 0 &&
                NOTE(m, NULL, "in %s they are %s", m->callee->file, list_parameters(&m->pool, f)));
    bool ok = true;
    for (uint32_t i = 0; i < count; i++)
        ok &= match_argument(m, &m->call->arguments.items[i], first + i, slots);
    return ok;
}

bool match_slots(struct elaborator *e, const struct given_call *call, const struct callee *callee,
                 struct slot *slots, struct diagnostics *d)
{
    struct matching m = {e, call, callee, d, .pool = {0}};
    bool ok = match_all(&m, slots);
    pool_free(&m.pool);
    return ok;
}

/* C++ could deduce the types of an instance from the arguments, but not a number such as 256. */
static bool needs_template_arguments(const struct function *f)
{
    for (const char *c = strchr(f->name, '<'); c && *c; c++)
        if (isdigit((unsigned char)*c) && strchr("< -)", c[-1]))
            return true;
    return false;
}

static void list_overloads(struct elaborator *e, const char *name, struct overloads *o)
{
    int best = 1;
    EACH(image, o->listing->images) {
        const char *symbol = symbol_of_instance(&image->instances, name);
        EACH(f, image->functions) {
            int close =
                strchr(name, '<') || !needs_template_arguments(f) ? closeness_of(f, symbol) : 0;
            bool is_new = close >= best;
            if (close > best)
                o->callees.count = 0;
            best = MAX(best, close);
            /* A later form of one kernel may show more of its parameters. */
            EACH(known, o->callees) {
                if (!is_new || strcmp(known->function->symbol, f->symbol) != 0)
                    continue;
                is_new = false;
                if (known->function->build.is_cubin && !f->build.is_cubin)
                    known->function = f;
            }
            if (is_new)
                POOL_PUSH(e->pool, o->callees, (struct callee){o->listing, f, image->file});
        }
    }
}

/* NULL until the catalogue has read the library. */
static const struct overloads *find_overloads(struct elaborator *e, const struct given_call *call,
                                              enum listing_kind kind)
{
    const char *name = call->names[kind == HOST_FUNCTIONS ? HOST_CODE : CUDA_CODE];
    const struct listing *listing = look_up_library(e->options->catalogue, call->library, kind,
                                                    &(struct wanted){name, .needs_types = true}, 0);
    if (!listing)
        return NULL;
    struct pool scratch = {0};
    const char *key = pool_format(&scratch, "%d %s %s", kind, call->library->name, name);
    size_t i = add_to_set(e->pool, &e->implicit.names, key, strlen(key));
    pool_free(&scratch);
    if (i == e->implicit.overloads.count) {
        POOL_PUSH(e->pool, e->implicit.overloads,
                  POOL_INIT(e->pool, struct overloads, {.listing = listing}));
        list_overloads(e, name, e->implicit.overloads.items[i]);
    }
    return e->implicit.overloads.items[i];
}

/* How many numbers it takes as they are. A weak float counts as an f32, as its tensors mostly are.
 */
static int count_exact(const struct given_call *call, const struct slot *slots)
{
    int count = 0;
    for (size_t i = 0; i < call->givens.count; i++) {
        const struct value *value = &call->givens.items[i].value;
        gkrt_type own = value->strength != WEAK || value->type == GKRT_BOOL ? value->type
                        : value->real                                       ? GKRT_F32
                                                                            : GKRT_I32;
        if (call->givens.items[i].kind == GIVEN_NUMBER)
            count += (own == slots[i].type) + (class_of(own) == class_of(slots[i].type));
    }
    return count;
}

static bool choose_overload(struct elaborator *e, const struct given_call *call,
                            const struct overloads *o, struct callee *chosen)
{
    *chosen = o->callees.items[0];
    if (o->callees.count == 1)
        return true;
    struct slot *slots = NEW_ARRAY(struct slot, call->givens.count);
    const struct callee *rival = NULL;
    int best = -1;
    EACH(callee, o->callees) {
        int score = match_slots(e, call, callee, slots, SILENTLY) ? count_exact(call, slots) : -1;
        rival = score > best ? NULL : score == best ? callee : rival;
        *chosen = score > best ? *callee : *chosen;
        best = MAX(best, score);
    }
    free(slots);
    if (best >= 0 && !rival)
        return true;
    report_error(e->diagnostics, &call->syntax->word.location,
                 best < 0
                     ? "no '%s' takes these arguments"
                     : "several functions named '%s' take these arguments; give the namespace, the "
                       "template's arguments or the numbers' types, or a declaration",
                 call->syntax->word.name->text);
    EACH(callee, o->callees)
        report_note(e->diagnostics, NULL, "%s has %s(%s)", callee->file, callee->function->name,
                    list_parameters(e->pool, callee->function));
    return false;
}

static bool report_missing(struct elaborator *e, const struct given_call *call,
                           const struct overloads *const *searched)
{
    const struct word *word = &call->syntax->word;
    struct suggestion suggestion = {.typed = word->name->text};
    bool has_code = false;
    suggest_declared(e, call->library, &suggestion);
    /* A slip in a declared name is likelier than a call of code that does not build. */
    for (int kind = 0; !suggestion.best && kind < LISTING_KINDS; kind++)
        if (searched[kind] && searched[kind]->listing->failure)
            return report_unreadable(e, searched[kind]->listing, &word->location);
    for (int kind = 0; kind < LISTING_KINDS; kind++)
        for (size_t i = 0; searched[kind] && i < searched[kind]->listing->images.count; i++)
            EACH(f, searched[kind]->listing->images.items[i].functions) {
                consider_name(&suggestion, f->name);
                has_code = true;
            }
    const char *hint =
        !has_code && !searched[CUDA_KERNELS] ? ""
        : !searched[CUDA_KERNELS]            ? "; a static or inline function is not exported"
        : strchr(call->names[CUDA_CODE], '<')
            ? ""
            : "; a template is called with its arguments, as in 'k.f<float, 256><<<...'";
    return ERROR(e, &word->location, "library '%s' has no kernel '%s'%s", call->library->name,
                 call->names[CUDA_CODE], suggestion.best ? suggestion_text(&suggestion) : hint) ||
           (suggestion.best && *hint && NOTE(e, NULL, "%s", hint + strlen("; ")));
}

static bool has_any(const struct overloads *o)
{
    return o && o->callees.count > 0;
}

bool find_callees(struct elaborator *e, const struct given_call *call,
                  struct callee callees[CODE_KINDS], bool *is_pending)
{
    const struct catalogue *catalogue = e->options->catalogue;
    const struct overloads *found[LISTING_KINDS] = {0};
    bool on_host = speaks_for_library(catalogue, call->library, HOST_CODE),
         on_cuda = speaks_for_library(catalogue, call->library, CUDA_CODE),
         has_brackets = call->syntax->kind == EXPR_LAUNCH && call->syntax->second;
    if (on_host)
        *is_pending |= !(found[HOST_FUNCTIONS] = find_overloads(e, call, HOST_FUNCTIONS));
    if (on_cuda)
        *is_pending |= !(found[CUDA_KERNELS] = find_overloads(e, call, CUDA_KERNELS));
    /* The host code in CUDA files takes another build, so it is read only if it must be. */
    if (!*is_pending && on_cuda && !has_brackets && !has_any(found[CUDA_KERNELS]) &&
        (!has_any(found[HOST_FUNCTIONS]) ||
         takes_a_call(found[HOST_FUNCTIONS]->callees.items->function)))
        *is_pending = !(found[CUDA_FUNCTIONS] = find_overloads(e, call, CUDA_FUNCTIONS));
    if (*is_pending)
        return true;
    const struct overloads *host = found[HOST_FUNCTIONS],
                           *cuda =
                               found[has_any(found[CUDA_KERNELS]) ? CUDA_KERNELS : CUDA_FUNCTIONS];
    if (!has_any(host) && !has_any(cuda))
        return report_missing(e, call, found);
    for (int kind = 0; kind < LISTING_KINDS; kind++)
        if (found[kind] && found[kind]->listing->failure)
            return report_unreadable(e, found[kind]->listing, &call->syntax->word.location);
    return (!has_any(host) || choose_overload(e, call, host, &callees[HOST_CODE])) &&
           (!has_any(cuda) || choose_overload(e, call, cuda, &callees[CUDA_CODE]));
}
