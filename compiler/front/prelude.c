/* Reads the files of the prelude when they are needed, as if they stood at the top level. */
#include "compiler/front/prelude.h"

#include "compiler/front/call.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/statements.h"

static const struct {
    const char *file, *names;
} files[] = {
    {"std/fft.gk", "fft ifft fft2 ifft2"},
    {"std/lapack.gk", "cholesky"},
    {"std/linalg.gk",
     "solve solve_triangular inv det slogdet lu lu_factor lu_solve qr eigh eigvalsh svd svdvals"},
    {"std/real_fft.gk", "rfft irfft rfft2 irfft2"},
};

void open_prelude(struct elaborator *e)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        for (const char *at = files[i].names; *at; at += strspn(at, " ")) {
            size_t length = strcspn(at, " ");
            for (int is_private = 0; is_private < 2; is_private++)
                binding_of(e, intern_name_as(e->syntax, at, length, is_private))->prelude_file =
                    files[i].file;
            at += length;
        }
}

/* A string may hold a type, and calling its name is then a cast. */
bool is_in_prelude(struct elaborator *e, const struct name *name)
{
    if (!binding_of(e, name)->prelude_file || binding_of(e, name)->abandoned)
        return false;
    const struct symbol *symbol = find_symbol(e, name);
    return !is_number_symbol(symbol) || symbol->value.kind != VALUE_STRING;
}

bool belongs_to_prelude(struct elaborator *e, const struct signature *signature)
{
    const struct word *word = &signature->syntax->name;
    const char *file = binding_of(e, word->name)->prelude_file;
    return word->name->is_private || (file && strcmp(file, word->location.source->label) == 0);
}

/* The new symbols stay out of the list of the open scopes, so that closing those keeps them. */
bool load_prelude_file(struct elaborator *e, const char *file, const struct location *use)
{
    struct prelude *prelude = &e->prelude;
    EACH(loaded, prelude->loaded)
        if (strcmp(*loaded, file) == 0)
            return true;
    const struct scopes scopes = *e->scopes;
    const struct expansion *expansion = e->expansion;
    struct breakable *loop = e->breakable;
    e->scopes->newest = NULL;
    e->scopes->depth = e->scopes->loops = 0;
    e->expansion = NULL;
    e->breakable = NULL;
    prelude->is_loading = true;
    bool ok = import_standard_file(e, use, file);
    prelude->is_loading = false;
    e->scopes->newest = scopes.newest;
    e->scopes->depth = scopes.depth;
    e->scopes->loops = scopes.loops;
    e->expansion = expansion;
    e->breakable = loop;
    e->progress.stopped |= !ok;
    if (ok)
        POOL_PUSH(e->pool, prelude->loaded, file);
    return ok;
}

static struct word private_word(struct elaborator *e, const char *text,
                                const struct location *location)
{
    return (struct word){intern_name_as(e->syntax, text, strlen(text), true), *location};
}

static const struct signature *find_in_file(struct elaborator *e, const char *file,
                                            struct word word)
{
    if (!load_prelude_file(e, file, &word.location))
        return NULL;
    const struct signature *signature = binding_of(e, word.name)->kernels;
    if (!signature)
        report_error(e->diagnostics, &word.location,
                     "%s has no '%s', so it does not belong to this version of gkc", file,
                     word.name->text);
    return signature;
}

const struct signature *find_in_prelude(struct elaborator *e, const struct word *word)
{
    const char *file = binding_of(e, word->name)->prelude_file;
    return find_in_file(e, file, private_word(e, word->name->text, &word->location));
}

const struct expression *prelude_call(struct elaborator *e, const char *file, const char *name,
                                      const struct location *location,
                                      const struct expression *const *arguments, size_t count)
{
    struct expression call = {EXPR_CALL, .location = *location,
                              .word = private_word(e, name, location)};
    if (!find_in_file(e, file, call.word))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        struct expression *item = POOL_INIT(e->pool, struct expression, *arguments[i]);
        item->next = NULL;
        LIST_ADD(call.items, item);
    }
    return POOL_INIT(e->pool, struct expression, call);
}

/* Gives the view a name in the current scope, which no graph can write. */
static const struct expression *name_view(struct elaborator *e, struct view view, size_t index,
                                          const struct location *location)
{
    struct expression *x =
        POOL_INIT(e->pool, struct expression,
                  {EXPR_NAME, .location = *location,
                   .word = private_word(e, short_text("(argument %zu)", index).text, location)});
    if (!view.tensor)
        view.tensor = new_declared_tensor(e->ir, view.buffer);
    struct symbol *symbol = declare(e, &x->word);
    symbol->kind = SYMBOL_VIEW;
    symbol->view = view;
    return x;
}

bool call_prelude_on_views(struct elaborator *e, const char *file, const char *name,
                           const struct location *location, const struct view *arguments,
                           size_t count, struct view *result)
{
    const struct expression **names = NEW_ARRAY(const struct expression *, count);
    open_scope(e);
    for (size_t i = 0; i < count; i++)
        names[i] = name_view(e, arguments[i], i, location);
    const struct expression *call = prelude_call(e, file, name, location, names, count);
    struct target target = {.flexible = true};
    bool ok = call && call_kernel(e, call, &target, result != NULL);
    close_scope(e);
    free(names);
    if (result)
        *result = target.view;
    return ok;
}
