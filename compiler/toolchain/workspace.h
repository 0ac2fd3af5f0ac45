/* Private folders to build in, which are removed afterwards. */
#ifndef GKC_WORKSPACE_H
#define GKC_WORKSPACE_H

#include "compiler/base/files.h"

struct workspace {
    struct pool *pool;
    struct diagnostics *diagnostics;
    const char *folder; /* absolute; made on first use */
    unsigned files, scratch_files;
    struct workspace *outer; /* the one that was open before it, and is closed after it */
};

bool open_workspace(struct workspace *w);
void close_workspace(struct workspace *w);
/* Closes every open one. If an interrupt is pending, closing the last ends the program. */
void abandon_workspaces(void);
/* A new name within the workspace, and the absolute path of such a name. */
const char *new_file_name(struct workspace *w, const char *stem, const char *suffix);
const char *workspace_path(struct workspace *w, const char *name);
bool write_in_workspace(struct workspace *w, const char *name, const char *text);
/* For a file that is not always made, and must not shift the names that end up in code. */
const char *new_scratch_name(struct workspace *w, const char *stem);

/* The text with a mark in place of each open workspace's folder, whose name is random; and back. */
const char *mask_workspaces(struct pool *pool, const char *text);
const char *unmask_workspaces(struct pool *pool, const char *text);

#endif
