/* The host back end: kernels are C functions, and streams are shared among threads. */
#ifndef GK_HOST_H
#define GK_HOST_H

#include "runtime/instance/control.h"
#include "runtime/library/library.h"

typedef void gk_host_caller(gk_host_function *function, void **arguments);

struct gk_host_kernel {
    gk_host_caller *caller;
    gk_host_function *function;
};

extern const struct gk_loader gk_host_loader;

/* call.c. Calls a C function whose parameters are known only at run time. */
gkrt_status gk_call_function(void *function, const struct gk_signature *signature,
                             void *const *arguments);

/* code.c */
gkrt_status gk_host_load(struct gk_loaded_module *module);
gkrt_status gk_host_find_variable(struct gk_loaded_module *module, const struct gkp_global *global,
                                  char **address);

/* task_list.c */
/* What fails here fails the run. */
gkrt_status gk_call_op(const gkrt_instance *instance, const struct gkp_op *op, void **arguments);

/* replay.c */
gkrt_status gk_host_start(gkrt_instance *instance);
void gk_host_stop(gkrt_instance *instance);
gkrt_status gk_host_run(const struct gk_run *run, const struct gk_partition *partition);
gkrt_status gk_host_run_op(gkrt_instance *instance, const struct gkp_op *op, void **arguments);

#endif
