#ifndef GKC_WORKSPACES_H
#define GKC_WORKSPACES_H

#include "compiler/ir/module.h"

/* Gives each function that runs on the host the workspace that it declares for the host. */
void size_host_workspaces(struct module *module, bool is_host_target);

#endif
