/* The flags with which host code finds what is installed: a library's packages, which pkg-config
 * knows, and the CUDA toolkit, which nvcc knows. */
#include "compiler/toolchain/builder.h"

/* What pkg-config prints for the first of the alternatives that it knows, or NULL. */
static const char *ask(struct workspace *w, const char *alternatives, const char *question)
{
    string_list names = split_list(w->pool, alternatives, "| ");
    EACH(name, names) {
        struct job *job = new_job(w, from_environment("PKG_CONFIG", "pkg-config"));
        job->is_optional = true;
        job->folder = real_path(w->pool, ".");
        add_arguments(job, question, "--silence-errors", "--", *name, NULL);
        if (run_job(job) && job->succeeded)
            return job->output;
    }
    return NULL;
}

static bool find_packages(struct builder *b, struct external_flags *found)
{
    EACH(package, b->library->packages) {
        const char *flags = ask(&b->workspace, package->path, "--cflags"),
                   *libraries = flags ? ask(&b->workspace, package->path, "--libs") : NULL;
        if (!libraries)
            return FAIL(b->diagnostics, package->location,
                        "pkg-config finds no '%s', which the host code of library '%s' needs; "
                        "install its development files, or set PKG_CONFIG_PATH",
                        package->path, b->library->name);
        split_words(b->pool, flags, &found->compile);
        split_words(b->pool, libraries, &found->link);
    }
    return true;
}

/* nvcc's dry run prints lines such as: #$ LIBRARIES=  "-L/cuda/lib/stubs" "-L/cuda/lib" */
static void read_variable(struct builder *b, const char *start, string_list *flags)
{
    const char *line = strstr(b->toolkit, start), *value = line ? line + strlen(start) : "";
    split_words(b->pool, pool_copy(b->pool, value, strcspn(value, "\n")), flags);
}

static bool find_toolkit(struct builder *b, struct external_flags *found)
{
    if (!b->toolkit) {
        struct job *job = new_job(&b->workspace, b->nvcc);
        add_arguments(job, "--dryrun", "-c", "any.cu", NULL);
        if (!run_job(job))
            return false;
        b->toolkit = job->output;
    }
    read_variable(b, "#$ INCLUDES=", &found->compile);
    read_variable(b, "#$ LIBRARIES=", &found->link);
    const char *major = strstr(b->toolkit, "__CUDACC_VER_MAJOR__=");
    found->cuda_version = major ? 1000 * (uint32_t)strtoul(strchr(major, '=') + 1, NULL, 10) : 0;
    return true;
}

bool find_external_flags(struct builder *b, struct external_flags *flags)
{
    *flags = (struct external_flags){0};
    bool ok = b->kind == HOST_CODE ? find_packages(b, flags) : !b->nvcc || find_toolkit(b, flags);
    /* The dynamic loader must look where the linker is told to, which it often would not. */
    for (size_t i = 0, count = flags->link.count; i < count; i++) {
        const char *flag = flags->link.items[i];
        if (has_prefix(flag, "-L") && !strstr(flag, "stubs") && !strchr(flag, ','))
            POOL_PUSH(b->pool, flags->link,
                      pool_format(b->pool, "-Wl,--enable-new-dtags,-rpath,%s", flag + 2));
    }
    return ok;
}

bool library_has_packages(const struct library *library, struct diagnostics *d)
{
    struct pool pool = {0};
    struct workspace w = {&pool, d, .folder = NULL};
    bool has = true;
    EACH(package, library->packages)
        has = has && open_workspace(&w) && ask(&w, package->path, "--exists");
    close_workspace(&w);
    pool_free(&pool);
    return has;
}

bool module_has_packages(const struct module *module, struct diagnostics *d)
{
    EACH(library, module->context->libraries) {
        bool is_used = false;
        EACH(kernel, module->context->used_kernels)
            is_used |= (*kernel)->library == *library && (*kernel)->runs_as[CUDA_CODE];
        if (is_used && !library_has_packages(*library, d))
            return false;
    }
    return true;
}
