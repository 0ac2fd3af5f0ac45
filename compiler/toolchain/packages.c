/* A library's packages, which pkg-config turns into flags for its host code. */
#include "compiler/toolchain/builder.h"

/* What pkg-config prints for the first of the alternatives that it knows, or NULL. */
static const char *ask(struct workspace *w, const char *alternatives, const char *question)
{
    char *names = pool_format(w->pool, "%s", alternatives), *rest;
    for (char *name = strtok_r(names, "| ", &rest); name; name = strtok_r(NULL, "| ", &rest)) {
        struct job job = new_job(w, from_environment("PKG_CONFIG", "pkg-config"));
        job.is_optional = true;
        job.folder = absolute_path(w->pool, ".");
        add_arguments(&job, question, "--silence-errors", "--", name, NULL);
        if (run_jobs(w, &job, 1) && job.succeeded)
            return job.output;
    }
    return NULL;
}

bool find_packages(struct builder *b)
{
    b->package_flags.count = b->package_link_flags.count = 0;
    for (size_t i = 0; b->kind == HOST_CODE && i < b->library->packages.count; i++) {
        const struct library_file *package = &b->library->packages.items[i];
        const char *flags = ask(&b->workspace, package->path, "--cflags"),
                   *libraries = flags ? ask(&b->workspace, package->path, "--libs") : NULL;
        if (!libraries)
            return FAIL(b->diagnostics, package->location,
                        "pkg-config finds no '%s', which the host code of library '%s' needs; "
                        "install its development files, or set PKG_CONFIG_PATH",
                        package->path, b->library->name);
        split_words(b->pool, flags, &b->package_flags);
        split_words(b->pool, libraries, &b->package_link_flags);
    }
    add_search_paths(b, &b->package_link_flags);
    return true;
}

bool module_has_packages(const struct module *module, struct diagnostics *d)
{
    struct pool pool = {0};
    struct workspace w = {&pool, d, .folder = NULL};
    bool has = true;
    EACH(library, module->context->libraries) {
        bool is_used = false;
        EACH(kernel, module->context->used_kernels)
            is_used |= (*kernel)->library == *library && (*kernel)->runs_as[CUDA_CODE];
        EACH(package, (*library)->packages)
            has = has && (!is_used || (open_workspace(&w) && ask(&w, package->path, "--exists")));
    }
    close_workspace(&w);
    pool_free(&pool);
    return has;
}
