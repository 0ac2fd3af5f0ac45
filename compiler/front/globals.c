/* `k.name` is a variable in the code of library k. Its first use makes it a state tensor. A
 * struct's member, as in `k.name.x`, is a view of that. */
#include "compiler/toolchain/globals.h"
#include "compiler/front/scope.h"
#include "compiler/front/statements.h"

struct found_variable {
    const struct listing *listing;
    const struct listed_image *image, *rival; /* the second has another of that name */
    const struct variable *variable;
};

struct search {
    const struct library *library;
    const char *name, *member; /* of k.params.size.x, "params" and ".size.x" */
    struct found_variable found[CODE_KINDS];
    bool is_pending;
};

/* A name may leave out its namespace. */
static int closeness(const struct variable *variable, const char *name)
{
    const char *scope = strrchr(variable->name, ':');
    return strcmp(variable->name, name) == 0 ? 2 : scope && strcmp(scope + 1, name) == 0;
}

static struct found_variable find_in(const struct listing *listing, const char *name)
{
    struct found_variable found = {.listing = listing};
    int best = 0;
    EACH(image, listing->images)
        EACH(variable, image->variables) {
            int close = closeness(variable, name);
            if (close > best)
                found = (struct found_variable){listing, image, NULL, variable};
            else if (close == best && found.variable &&
                     (strcmp(variable->symbol, found.variable->symbol) != 0 ||
                      !are_one_program(image, found.image)))
                found.rival = image;
            best = MAX(best, close);
        }
    return found;
}

static struct search search_for(struct elaborator *e, const struct name *name)
{
    const char *dot = strchr(name->text, '.');
    const struct name *library = intern_name(e->syntax, name->text, (size_t)(dot - name->text));
    struct search s = {binding_of(e, library)->library, .member = strchrnul(dot + 1, '.')};
    s.name = intern_name(e->syntax, dot + 1, (size_t)(s.member - dot - 1))->text;
    for (enum code_kind kind = 0; s.library && kind < CODE_KINDS; kind++) {
        if (!speaks_for_library(e->options->catalogue, s.library, kind))
            continue;
        const struct listing *listing = look_up_library(
            e->options->catalogue, s.library, kind == HOST_CODE ? HOST_FUNCTIONS : CUDA_KERNELS,
            NULL, OF_VARIABLE_TYPES);
        s.is_pending |= !listing;
        if (listing)
            s.found[kind] = find_in(listing, s.name);
    }
    return s;
}

static bool is_usable(const struct search *s)
{
    const struct variable *host = s->found[HOST_CODE].variable,
                          *cuda = s->found[CUDA_CODE].variable;
    for (int kind = 0; kind < CODE_KINDS; kind++)
        if (s->found[kind].listing && (!s->found[kind].variable || s->found[kind].rival))
            return false;
    return !s->is_pending && (host || cuda) &&
           (!host || !cuda ||
            (host->size == cuda->size &&
             (host->type == cuda->type || host->type == GKRT_U8 || cuda->type == GKRT_U8)));
}

/* NULL if it has no such member, or one that is not aligned. */
static struct symbol *view_member(struct elaborator *e, const struct symbol *whole,
                                  const struct variable *variable, const char *path)
{
    struct ir_builder ir = new_ir_builder(e->module, SILENTLY);
    EACH(member, variable->members) {
        if (strcmp(member->path, path) != 0)
            continue;
        struct view view = view_of_tensor(&ir, whole->tensor);
        struct buffer *buffer = buffer_of(&ir, &view);
        struct shape shape = view_shape(&view);
        int64_t size = gk_types[member->type].size, unit = gk_types[buffer->type].size;
        raise_alignment(&ir, &view, (uint32_t)size);
        reshape_view(&ir, &view, &(struct shape){1, .extents = {element_count(&shape)}});
        view.lo[0] = (int64_t)member->offset / unit;
        view.hi[0] = view.lo[0] + element_count(&member->shape) * size / unit;
        if (!reinterpret_view(&ir, &view, member->type, NULL))
            return NULL;
        reshape_view(&ir, &view, &member->shape);
        return POOL_INIT(e->pool, struct symbol, {SYMBOL_VIEW, whole->word, .view = view});
    }
    return NULL;
}

struct symbol *declare_global(struct elaborator *e, const struct name *name)
{
    struct search s = search_for(e, name);
    if (!is_usable(&s))
        return NULL;
    const struct found_variable *host = &s.found[HOST_CODE],
                                *chosen = s.found[CUDA_CODE].variable ? &s.found[CUDA_CODE] : host;
    const struct location *location = s.library->location;
    struct global *global = add_global(e->module, s.library, chosen->listing, chosen->image,
                                       chosen->variable, location);
    if (host->variable) {
        global->symbols[HOST_CODE] = host->variable->symbol;
        global->is_const |= host->variable->is_const;
        global->starts_as_zeros = false;
    }
    /* One variable may have several names, with and without its namespace. */
    const char *own = e->module->buffers.items[global->buffer].name;
    struct symbol **whole = &binding_of(e, intern_name(e->syntax, own, strlen(own)))->symbol;
    if (!*whole)
        *whole = POOL_INIT(
            e->pool, struct symbol,
            {SYMBOL_TENSOR, POOL_INIT(e->pool, struct word, {name, *location}),
             .tensor = POOL_INIT(e->pool, struct tensor, {global->buffer, .declared = true})});
    struct symbol *named = *s.member ? view_member(e, *whole, chosen->variable, s.member) : *whole;
    return binding_of(e, name)->symbol = named;
}

static bool report_no_library(struct elaborator *e, const struct word *word)
{
    const char *name = strchr(word->name->text, '.') + 1;
    struct word library = {
        intern_name(e->syntax, word->name->text, (size_t)(name - 1 - word->name->text)),
        word->location};
    if (!find_symbol(e, library.name))
        return find_library(e, &library);
    return ERROR(e, &word->location, "'%s' is no library, so it has no variable '%s'",
                 library.name->text, name);
}

static bool report_missing(struct elaborator *e, const struct word *word, const struct search *s,
                           enum code_kind kind)
{
    struct suggestion suggestion = {.typed = s->name};
    EACH(image, s->found[kind].listing->images)
        EACH(variable, image->variables)
            consider_name(&suggestion, variable->name);
    return ERROR(e, &word->location, "the %s code of library '%s' has no variable '%s'%s",
                 code_kind_names[kind], s->library->name, s->name,
                 suggestion.best || kind == CUDA_CODE ? suggestion_text(&suggestion)
                                                      : "; a static one is not exported");
}

bool report_unknown_global(struct elaborator *e, const struct word *word)
{
    struct search s = search_for(e, word->name);
    if (!s.library)
        return report_no_library(e, word);
    if (s.is_pending)
        return false;
    for (int kind = CODE_KINDS; kind-- > 0;) {
        const struct found_variable *found = &s.found[kind];
        if (found->listing && found->listing->failure)
            return report_unreadable(e, found->listing, &word->location);
        if (found->listing && !found->variable)
            return report_missing(e, word, &s, kind);
        if (found->rival)
            return ERROR(e, &word->location, "'%s' could be a variable of %s or of %s; %s", s.name,
                         found->image->file, found->rival->file,
                         strcmp(found->image->file, found->rival->file) == 0
                             ? "give its namespace"
                             : "if one is 'extern', add 'cuda_flags \"-rdc=true\";'; if each file "
                               "has its own, "
                               "give each file a library");
    }
    if (is_usable(&s))
        return ERROR(e, &word->location, "'%s.%s' has no member '%s' that can be a tensor",
                     s.library->name, s.name, s.member + 1);
    if (!s.found[HOST_CODE].listing)
        return ERROR(e, &word->location, "library '%s' has no code", s.library->name);
    const struct variable *host = s.found[HOST_CODE].variable, *cuda = s.found[CUDA_CODE].variable;
    return ERROR(e, &word->location, "'%s' is %s in the host code, but %s in the CUDA code", s.name,
                 shape_text(host->type, &host->shape).text,
                 shape_text(cuda->type, &cuda->shape).text);
}
