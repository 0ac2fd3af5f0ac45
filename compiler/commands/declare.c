/* gkc declare: drafts the declarations of a file of code, or of a graph's libraries. */
#include <ctype.h>

#include "compiler/commands/commands.h"
#include "compiler/driver/passes.h"
#include "compiler/emit/drafts.h"

static bool is_cuda_code(const char *path)
{
    return is_cuda_source(path) || HAS_ANY_SUFFIX(path, ".ptx", ".cubin", ".fatbin");
}

/* The library has the file's name, and the options' macros and folders. */
static struct library *library_of_file(struct invocation *v)
{
    struct pool *pool = &v->pool;
    char *name = pool_copy(pool, base_name(v->input), strcspn(base_name(v->input), "."));
    for (char *c = name; *c; c++)
        *c = isalnum((unsigned char)*c) ? *c : '_';
    const struct source *source = POOL_INIT(pool, struct source, {v->input, "", "", 0});
    struct library *library = POOL_INIT(pool, struct library,
                                        {isalpha((unsigned char)*name) ? name : "k",
                                         POOL_INIT(pool, struct location, {.source = source}),
                                         .includes = v->compile.source.include_dirs,
                                         .defines = v->compile.source.defines});
    POOL_PUSH(pool, library->files[is_cuda_code(v->input) ? CUDA_CODE : HOST_CODE],
              (struct library_file){v->input, NULL});
    return library;
}

static void print_strings(const char *setting, const string_list *strings, struct pool *pool,
                          FILE *out)
{
    EACH(text, *strings)
        fprintf(out, " %s \"%s\";", setting, as_graph_string(pool, *text));
}

static void print_library(struct invocation *v, const struct library *library, FILE *out)
{
    fprintf(out, "library %s {", library->name);
    print_strings(is_cuda_code(v->input) ? "cuda" : "host", &(string_list){&v->input, 1, 1},
                  &v->pool, out);
    print_strings("include", &library->includes, &v->pool, out);
    print_strings("define", &library->defines, &v->pool, out);
    fputs(" }\n", out);
}

/* Where a library has both kinds of code, the CUDA code shows more. */
static bool print_for(struct compilation *c, const struct library *library, FILE *out)
{
    const struct listing *listing;
    enum listing_kind kind =
        speaks_for_library(&c->catalogue, library, CUDA_CODE) ? CUDA_KERNELS : HOST_FUNCTIONS;
    while (!(listing = look_up_library(&c->catalogue, library, kind, NULL,
                                       OF_ALL_KERNELS | OF_VARIABLE_TYPES)))
        read_requests(&c->catalogue);
    if (listing->failure)
        return fputs(listing->failure, c->diagnostics->stream), false;
    print_drafts(listing, out);
    return true;
}

int command_declare(struct invocation *v)
{
    struct compilation c = {v->input, &v->compile, &v->diagnostics,
                            .syntax.diagnostics = &v->diagnostics};
    bool is_code = is_cuda_code(v->input) || is_host_file(v->input);
    struct output output;
    bool ok = prepare_to_compile(v, FOR_REPORT) &&
              (is_code ? open_catalogue(&c) : run_passes(&c, "parse", "elaborate")) &&
              open_output(&output, &v->diagnostics, v->output ? v->output : "-");
    if (ok) {
        if (is_code) {
            struct library *library = library_of_file(v);
            POOL_PUSH(&c.context.pool, c.context.libraries, library);
            print_library(v, library, output.stream);
        }
        EACH(library, c.context.libraries)
            ok &= is_own_code(*library) || print_for(&c, *library, output.stream);
        ok &= finish_output(&output, &v->diagnostics);
    }
    end_compilation(&c);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
