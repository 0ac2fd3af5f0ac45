#include "compiler/toolchain/workspace.h"

#include <errno.h>
#include <ftw.h>

#include "compiler/base/interrupts.h"

static struct workspace *innermost;

bool open_workspace(struct workspace *w)
{
    if (w->folder)
        return true;
    const char *parent = real_path(w->pool, from_environment("TMPDIR", "/tmp"));
    hold_interrupts();
    if (!(w->folder = mkdtemp(pool_format(w->pool, "%s/gkc-XXXXXX", parent)))) {
        report_error(w->diagnostics, NULL, "cannot make a folder in %s: %s", parent,
                     strerror(errno));
        release_interrupts();
        return false;
    }
    w->files = 0;
    w->outer = innermost;
    innermost = w;
    return true;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk)
{
    (void)facts;
    (void)kind;
    (void)walk;
    remove(path);
    return 0;
}

/* Links in it lead to the user's folders, so they are removed and never followed. */
void close_workspace(struct workspace *w)
{
    if (!w->folder)
        return;
    /* The walk itself needs memory, which the next try may find. */
    for (int tries = 0; tries < 2; tries++)
        if (nftw(w->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0)
            break;
    w->folder = NULL;
    innermost = w->outer;
    release_interrupts();
}

void abandon_workspaces(void)
{
    while (innermost)
        close_workspace(innermost);
}

const char *new_file_name(struct workspace *w, const char *stem, const char *suffix)
{
    return pool_format(w->pool, "%s%u%s", stem, w->files++, suffix);
}

const char *new_scratch_name(struct workspace *w, const char *stem)
{
    return pool_format(w->pool, "%s%u", stem, w->scratch_files++);
}

const char *workspace_path(struct workspace *w, const char *name)
{
    return pool_format(w->pool, "%s/%s", w->folder, name);
}

bool write_in_workspace(struct workspace *w, const char *name, const char *text)
{
    return write_file(w->diagnostics, workspace_path(w, name), text, strlen(text));
}

static const char *exchange_marks(struct pool *pool, const char *text, bool masks)
{
    char mark[] = "\001a";
    for (const struct workspace *open = innermost; open; open = open->outer, mark[1]++)
        text = replace_all(pool, text, masks ? open->folder : mark, masks ? mark : open->folder);
    return text;
}

const char *mask_workspaces(struct pool *pool, const char *text)
{
    return exchange_marks(pool, text, true);
}

const char *unmask_workspaces(struct pool *pool, const char *text)
{
    return exchange_marks(pool, text, false);
}
