/* Tells, without building anything, whether what a library needs is on this machine. */
#include <unistd.h>

#include "compiler/toolchain/builder.h"
#include "compiler/toolchain/catalogue.h"
#include "compiler/toolchain/nvrtc.h"

/* NVIDIA's toolkit and Debian's have the first layout, and conda's one of the others. */
static bool toolkit_has_header(struct pool *pool, const char *nvcc, const char *header)
{
    static const char *const folders[] = {"include", "targets/x86_64-linux/include",
                                          "targets/sbsa-linux/include"};
    const char *program = strchr(nvcc, '/') ? nvcc : find_program(pool, nvcc);
    const char *path = program ? real_path(pool, program) : NULL;
    for (size_t i = 0; path && i < COUNT_OF(folders); i++)
        if (access(path_beside(pool, path, pool_format(pool, "../%s/%s", folders[i], header)),
                   R_OK) == 0)
            return true;
    return false;
}

bool is_installed(const struct catalogue *c, const struct library *library, const char *cuda_header)
{
    struct pool pool = {0};
    const char *nvcc = find_nvcc(&pool);
    bool is = (!c->is_targeted[CUDA_CODE] || !(c->has_nvcc || find_nvrtc()) ||
               (nvcc && toolkit_has_header(&pool, nvcc, cuda_header))) &&
              (!c->is_targeted[HOST_CODE] || library_has_packages(library, SILENTLY));
    pool_free(&pool);
    return is;
}
