/* The flags with which C code finds the CUDA toolkit, and libraries are found again at load. */
#include "compiler/toolchain/builder.h"

/* nvcc's dry run prints lines such as: #$ LIBRARIES=  "-L/cuda/lib/stubs" "-L/cuda/lib" */
static void read_quoted_flags(struct builder *b, const char *output, const char *variable,
                              string_list *flags)
{
    const char *line = strstr(output, variable), *end = line ? strchrnul(line, '\n') : NULL;
    while (line && (line = memchr(line, '"', (size_t)(end - line)))) {
        size_t length = strcspn(++line, "\"\n");
        PUSH(*flags, pool_copy(b->pool, line, length));
        line += length + (line[length] == '"');
    }
}

bool find_toolkit(struct builder *b)
{
    if (!b->nvcc || b->toolkit_link_flags.count > 0)
        return true;
    struct job job = new_job(&b->workspace, b->nvcc);
    add_arguments(&job, "--dryrun", "-c", "any.cu", NULL);
    if (!run_jobs(&b->workspace, &job, 1))
        return false;
    read_quoted_flags(b, job.output, "#$ INCLUDES=", &b->toolkit_flags);
    read_quoted_flags(b, job.output, "#$ LIBRARIES=", &b->toolkit_link_flags);
    add_search_paths(b, &b->toolkit_link_flags);
    const char *major = strstr(job.output, "__CUDACC_VER_MAJOR__=");
    b->toolkit_version = major ? 1000 * (uint32_t)strtoul(strchr(major, '=') + 1, NULL, 10) : 0;
    return true;
}

void add_search_paths(struct builder *b, string_list *link_flags)
{
    for (size_t i = 0, count = link_flags->count; i < count; i++) {
        const char *flag = link_flags->items[i];
        if (strncmp(flag, "-L", 2) == 0 && !strstr(flag, "stubs") && !strchr(flag, ','))
            PUSH(*link_flags, pool_format(b->pool, "-Wl,--enable-new-dtags,-rpath,%s", flag + 2));
    }
}
