/* Wrappers for the calls by which a program tells the CUDA runtime of its kernels and variables.
 * They let libgkrt find those by their symbols. gkc links this file into a library of functions
 * whose variables are tensors. */
#include <stdlib.h>
#include <string.h>

struct registered {
    struct registered *next;
    const char *symbol;
    const void *handle;
    int is_kernel;
};

static struct registered *first, **end = &first;

static void note(const char *symbol, const void *handle, int is_kernel)
{
    if (!(*end = malloc(sizeof **end)))
        return;
    **end = (struct registered){NULL, symbol, handle, is_kernel};
    end = &(*end)->next;
}

__attribute__((destructor)) static void forget(void)
{
    for (struct registered *next; first; first = next) {
        next = first->next;
        free(first);
    }
}

int cudaGetKernel(void **kernel, const void *handle);
int cudaGetSymbolAddress(void **address, const void *handle);

/* Gives a CUkernel or an address, and returns a cudaError_t. `name#2` is the third of that name. */
int gk_find_cuda_symbol(const char *symbol, void **found);
__attribute__((visibility("default"))) int gk_find_cuda_symbol(const char *symbol, void **found)
{
    enum { NOT_FOUND = 500 };
    size_t length = strcspn(symbol, "#");
    long earlier = symbol[length] ? strtol(symbol + length + 1, NULL, 10) : 0;
    for (const struct registered *r = first; r; r = r->next)
        if (strncmp(r->symbol, symbol, length) == 0 && !r->symbol[length] && earlier-- == 0)
            return r->is_kernel ? cudaGetKernel(found, r->handle)
                                : cudaGetSymbolAddress(found, r->handle);
    return NOT_FOUND;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's names */
#define WATCH(name, handle, is_kernel, parameters, ...)                 \
    void __real_##name parameters;                                      \
    void __wrap_##name parameters;                                      \
    __attribute__((visibility("hidden"))) void __wrap_##name parameters \
    {                                                                   \
        note(d, handle, is_kernel);                                     \
        __real_##name(__VA_ARGS__);                                     \
    }

WATCH(__cudaRegisterFunction, b, 1,
      (void *a, void *b, char *c, const char *d, int e, void *f, void *g, void *h, void *i, int *j),
      a, b, c, d, e, f, g, h, i, j)
WATCH(__cudaRegisterVar, b, 0,
      (void *a, void *b, char *c, const char *d, int e, size_t f, int g, int h), a, b, c, d, e, f,
      g, h)
WATCH(__cudaRegisterManagedVar, b, 0,
      (void *a, void *b, char *c, const char *d, int e, size_t f, int g, int h), a, b, c, d, e, f,
      g, h)
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
