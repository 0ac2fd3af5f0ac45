/* library NAME { ... }: where its code is and how to build it. No file is opened yet. */
#include <inttypes.h>
#include <math.h>

#include "compiler/base/files.h"
#include "compiler/front/clauses.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/scope.h"
#include "compiler/front/statements.h"

enum { HOST, CUDA, HOST_FLAGS, CUDA_FLAGS, INCLUDE, LINK, CUDA_LINK, DEFINE, OPEN, PACKAGES };
static const char *const settings[] = {"host",    "cuda",    "host_flags", "cuda_flags",
                                       "include", "link",    "cuda_link",  "define",
                                       "open",    "package", NULL};

static const char *macro_text(struct pool *pool, const struct value *value)
{
    if (value->kind == VALUE_STRING)
        return value->string;
    if (!value->real)
        return pool_format(pool, "%" PRId64, value->number.integer);
    const char *text = pool_format(pool, "%.17g", value->number.real);
    return strpbrk(text, ".e") ? text : pool_format(pool, "%s.0", text);
}

static bool add_define(struct elaborator *e, struct library *library, const struct clause *clause)
{
    struct value value;
    const struct expression *x = clause->values.first;
    if (clause->label.name) {
        if (!evaluate_constant(e, x, &value))
            return false;
        if (value.kind == VALUE_DURATION || (value.real && !isfinite(value.number.real)))
            return ERROR(e, &x->location, "a macro's value is a finite number or a string");
        POOL_PUSH(
            e->pool, library->defines,
            pool_format(e->pool, "%s=%s", clause->label.name->text, macro_text(e->pool, &value)));
        return true;
    }
    for (; x; x = x->next) {
        if (x->kind != EXPR_NAME && x->kind != EXPR_STRING && x->kind != EXPR_TEMPLATE)
            return ERROR(e, &x->location, "write 'define NAME;' or 'define NAME = VALUE;'");
        if (x->kind != EXPR_NAME && !evaluate(e, x, &value))
            return false;
        POOL_PUSH(e->pool, library->defines,
                  x->kind == EXPR_NAME ? x->word.name->text : value.string);
    }
    return true;
}

static bool add_setting(struct elaborator *e, struct library *library, const struct clause *clause)
{
    int setting = choose_word(e, &clause->keyword, settings, "a setting of a library");
    if (setting < 0)
        return false;
    if (setting == OPEN)
        return read_code_name(e, clause, library->opens);
    if (clause->values.count == 0 || (clause->label.name && setting != DEFINE))
        return ERROR(e, &clause->location, "'%s' takes one or more %s, with commas between them",
                     settings[setting], setting == DEFINE ? "names" : "strings");
    if (setting == DEFINE)
        return add_define(e, library, clause);
    for (const struct expression *x = clause->values.first; x; x = x->next) {
        const char *text;
        if (!evaluate_string(e, x, &text))
            return false;
        if (!*text)
            return ERROR(e, &x->location, "this string is empty");
        const char *path = path_beside(e->pool, x->location.source->path, text);
        if (setting == HOST || setting == CUDA) {
            POOL_PUSH(e->pool, library->files[setting], (struct library_file){path, &x->location});
            PUSH(e->module->context->files_read, path);
        } else if (setting == PACKAGES) {
            POOL_PUSH(e->pool, library->packages, (struct library_file){text, &x->location});
        } else if (setting == INCLUDE) {
            POOL_PUSH(e->pool, library->includes, path);
        } else if (setting == LINK || setting == CUDA_LINK) {
            POOL_PUSH(e->pool, library->link_flags[setting - LINK], text);
        } else {
            POOL_PUSH(e->pool, library->flags[setting - HOST_FLAGS], text);
        }
    }
    return true;
}

/* A file may be read twice: for the graph, and for the prelude. */
static struct library *find_twin(struct elaborator *e, const struct statement *s)
{
    const struct name *own = s->name.name;
    struct library *twin =
        binding_of(e, intern_name_as(e->syntax, own->text, strlen(own->text), !own->is_private))
            ->library;
    return twin && is_same_file(twin->location->source->path, s->location.source->path) ? twin
                                                                                        : NULL;
}

bool declare_library(struct elaborator *e, const struct statement *s)
{
    struct library *twin = find_twin(e, s);
    struct name_binding *binding = binding_of(e, s->name.name);
    if (binding->library)
        return ERROR(e, &s->name.location, "there is already a library named '%s'",
                     s->name.name->text) ||
               NOTE(e, binding->library->location, "it is declared here");
    struct library *library = binding->library = twin ? twin : POOL_NEW(e->pool, struct library);
    /* The toolchain tells libraries apart by name, and no graph's has a dot. */
    if (!twin || !s->name.name->is_private) {
        library->is_in_prelude = s->name.name->is_private;
        library->name =
            pool_format(e->pool, "%s%s", library->is_in_prelude ? "std." : "", s->name.name->text);
    }
    if (twin)
        return true;
    library->location = &s->name.location;
    POOL_PUSH(e->pool, e->module->context->libraries, library);
    bool ok = true;
    for (const struct clause *clause = s->clauses.first; clause; clause = clause->next)
        ok &= add_setting(e, library, clause);
    POOL_APPEND(e->pool, library->includes, e->options->include_dirs.items,
                e->options->include_dirs.count);
    return ok;
}

struct library *find_library(struct elaborator *e, const struct word *word)
{
    struct library *library = binding_of(e, word->name)->library;
    if (library || binding_of(e, word->name)->abandoned)
        return library;
    struct suggestion suggestion = {.typed = word->name->text};
    EACH(other, e->module->context->libraries)
        consider_name(&suggestion, (*other)->name);
    report_error(e->diagnostics, &word->location, "no library is named '%s'%s", word->name->text,
                 suggestion_text(&suggestion));
    return NULL;
}

bool report_unreadable(struct elaborator *e, const struct listing *listing,
                       const struct location *use)
{
    e->progress.stopped = true; /* each later use would fail in the same way */
    return report_listing(listing, e->diagnostics, use);
}
