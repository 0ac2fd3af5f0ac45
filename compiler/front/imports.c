/* Finds and parses imported files. Each file is elaborated once, where it is first imported. */
#include <unistd.h>

#include "compiler/front/evaluate.h"
#include "compiler/front/statements.h"

enum { MAX_IMPORT_DEPTH = 64 };

bool elaborate_file(struct elaborator *e, const char *path, struct statement_list statements)
{
    PUSH(e->module->context->files_read, path);
    POOL_PUSH(e->pool, e->elaborated_files, path);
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
    EACH(done, e->elaborated_files)
        if (is_same_file(*done, path))
            return true;
    if (e->open_files.count == MAX_IMPORT_DEPTH)
        return ERROR(e, location, "imports are nested more than %d deep", MAX_IMPORT_DEPTH);
    struct statement_list statements;
    if (parse_path(e->syntax, location, path, label, &statements))
        return elaborate_file(e, path, statements);
    /* What the file fails to define would only cause misleading errors later. */
    e->progress.stopped = true;
    return false;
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
    EACH(folder, e->options->include_dirs) {
        const char *candidate = pool_format(e->pool, "%s/%s", *folder, name);
        if (access(path, F_OK) != 0 && access(candidate, F_OK) == 0)
            return import_file(e, &s->value->location, candidate, name);
    }
    if (access(path, F_OK) != 0 && strncmp(name, "std/", strlen("std/")) == 0) {
        const char *folder = find_standard_library(e->pool);
        return folder ? import_file(e, &s->value->location,
                                    pool_format(e->pool, "%s/%s", folder, name), name)
                      : ERROR(e, &s->value->location,
                              "the standard library is not installed with this gkc; -I can name "
                              "the folder that holds std/");
    }
    return import_file(e, &s->value->location, path, label);
}
