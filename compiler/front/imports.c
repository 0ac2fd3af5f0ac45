/* Finds and parses imported files. Each file is elaborated once, where it is first imported,
 * and once more if the prelude needs it. */
#include <unistd.h>

#include "compiler/front/evaluate.h"
#include "compiler/front/statements.h"

enum { MAX_IMPORT_DEPTH = 64 };

static string_list *elaborated_files(struct elaborator *e)
{
    return e->prelude.is_loading ? &e->prelude.elaborated_files : &e->elaborated_files;
}

bool elaborate_file(struct elaborator *e, const char *path, struct statement_list statements)
{
    PUSH(e->module->context->files_read, path);
    POOL_PUSH(e->pool, *elaborated_files(e), path);
    POOL_PUSH(e->pool, e->open_files, path);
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
    EACH(done, *elaborated_files(e))
        if (is_same_file(*done, path))
            return true;
    if (e->open_files.count == MAX_IMPORT_DEPTH)
        return ERROR(e, location, "imports are nested more than %d deep", MAX_IMPORT_DEPTH);
    struct statement_list statements;
    e->syntax->parses_privately = e->prelude.is_loading;
    bool is_parsed = parse_path(e->syntax, location, path, label, &statements);
    e->syntax->parses_privately = false;
    if (is_parsed)
        return elaborate_file(e, path, statements);
    /* What the file fails to define would only cause misleading errors later. */
    e->progress.stopped = true;
    return false;
}

bool import_standard_file(struct elaborator *e, const struct location *location, const char *name)
{
    const char *folder = find_standard_library(e->pool);
    return folder ? import_file(e, location, pool_format(e->pool, "%s/%s", folder, name), name)
                  : ERROR(e, location, "the standard library is not installed with this gkc%s",
                          e->prelude.is_loading ? "" : "; -I can name the folder that holds std/");
}

bool elaborate_import(struct elaborator *e, const struct statement *s)
{
    const char *name;
    if (!evaluate_string(e, s->value, &name)) {
        e->progress.stopped = true; /* nobody knows what it defines */
        return false;
    }
    const char *path = path_beside(e->pool, s->location.source->path, name);
    const char *label =
        name[0] == '/' ? base_name(name) : path_beside(e->pool, s->location.source->label, name);
    bool is_standard = has_prefix(name, "std/");
    if (is_standard && e->prelude.is_loading)
        return import_standard_file(e, &s->value->location, name);
    EACH(folder, e->options->include_dirs) {
        const char *candidate = pool_format(e->pool, "%s/%s", *folder, name);
        if (access(path, F_OK) != 0 && access(candidate, F_OK) == 0)
            return import_file(e, &s->value->location, candidate, name);
    }
    return is_standard && access(path, F_OK) != 0
               ? import_standard_file(e, &s->value->location, name)
               : import_file(e, &s->value->location, path, label);
}
