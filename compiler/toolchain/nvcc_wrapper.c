/* nvcc passes its arguments through a shell, so it is given no text of the user's. It compiles a
 * generated wrapper, which defines the library's macros and includes the source through a symbolic
 * link. The wrapper also instantiates the templates that kernels name. */
#include <errno.h>
#include <unistd.h>

#include "compiler/toolchain/nvcc.h"

#define INSTANCE "gkc_symbol_"

/* Symbols hold the names of the wrapper and its links, so those are the same in every build. */
static size_t number_of(const struct unit *u)
{
    return (size_t)(u->file - u->builder->library->files[CUDA_CODE].items);
}

static bool link_folder(struct unit *u, const char *folder)
{
    struct builder *b = u->builder;
    const char *link = pool_format(b->pool, "gkc_folder%zu_%zu", number_of(u), u->links.count);
    POOL_PUSH(b->pool, u->links, link);
    POOL_PUSH(b->pool, u->folders,
              pool_format(b->pool, "%s%s", folder, *folder && !has_suffix(folder, "/") ? "/" : ""));
    return symlink(absolute_path(b->pool, folder), workspace_path(&b->workspace, link)) == 0 ||
           errno == EEXIST ||
           FAIL(b->diagnostics, NULL, "cannot make a link in %s: %s", b->workspace.folder,
                strerror(errno));
}

bool make_wrapper(struct unit *u)
{
    struct builder *b = u->builder;
    const char *name = base_name(u->file->path);
    if (strchr(name, '"'))
        return FAIL(b->diagnostics, u->file->location,
                    "C++ cannot include a file with a quote in its name");
    bool ok = link_folder(u, path_beside(b->pool, u->file->path, ""));
    EACH(folder, b->library->includes)
        ok = ok && link_folder(u, *folder);
    /* nvcc names a file's private symbols after its first public one, or else at random. */
    u->wrapper = pool_format(b->pool, "void gkc_unit%zu() {}\n", number_of(u));
    EACH(define, b->library->defines) {
        const char *equals = strchrnul(*define, '=');
        u->wrapper = pool_format(b->pool, "%s#define %.*s %s\n\n", u->wrapper,
                                 (int)(equals - *define), *define, *equals ? equals + 1 : "1");
    }
    u->wrapper =
        pool_format(b->pool, "%s#include \"%s/%s\"\n", u->wrapper, u->links.items[0], name);
    return ok;
}

const char *write_wrapper(struct unit *u, const char *addition)
{
    struct workspace *w = &u->builder->workspace;
    const char *name = pool_format(w->pool, "gkc_unit%zu.cu", number_of(u));
    const char *text = pool_format(w->pool, "%s%s", u->wrapper, addition);
    return write_in_workspace(w, name, text) ? name : NULL;
}

const char *restore_folders(const struct unit *u, const char *text)
{
    struct pool *pool = u->builder->pool;
    for (size_t i = 0; i < u->links.count; i++)
        text = replace_all(pool, text, pool_format(pool, "%s/", u->links.items[i]),
                           u->folders.items[i]);
    return text;
}

/* Taking a template's address instantiates it, and the PTX then says under which symbol. */
static const char *instantiation(struct unit *u, const struct wanted *wanted, bool on_host)
{
    struct builder *b = u->builder;
    return pool_format(b->pool, "extern \"C\" { %svoid *" INSTANCE "%td_%zu = (void *)%s; }\n",
                       on_host ? "" : "__device__ ", wanted - b->wanted.items, number_of(u),
                       wanted->symbol);
}

const char *instantiations(struct unit *u, bool on_host)
{
    struct builder *b = u->builder;
    const char *all = "";
    function_list defined = {0}; /* without any instance */
    bool has_listed = false;
    EACH(wanted, b->wanted) {
        if (!strchr(wanted->symbol, '<'))
            continue;
        if (wanted->preferred && !has_listed)
            try_to_compile(u, "", &defined);
        has_listed |= wanted->preferred != NULL;
        bool is_needed = true;
        EACH(function, defined)
            is_needed &= !wanted->preferred || !may_name(b->pool, function, wanted->preferred);
        /* With several files, only a trial shows which has the template. */
        if (is_needed && (b->library->files[CUDA_CODE].count == 1 ||
                          try_to_compile(u, instantiation(u, wanted, false), &(function_list){0})))
            all = pool_format(b->pool, "%s%s", all, instantiation(u, wanted, on_host));
    }
    return all;
}

/* Their lines are blanked, since a kernel's address would need the device runtime. */
static void take_instances(struct unit *u, char *ptx)
{
    struct builder *b = u->builder;
    for (char *at = ptx; (at = strstr(at, " " INSTANCE));) {
        char *line = at, *end = strchrnul(at, '\n');
        size_t number = strtoul(at + sizeof INSTANCE, NULL, 10);
        struct gk_ptx_span equals = gk_ptx_next(gk_ptx_token(at)), symbol = gk_ptx_next(equals);
        if (number < b->wanted.count && gk_ptx_is(equals, "="))
            POOL_PUSH(b->pool, u->instances,
                      (struct instance){b->wanted.items[number].symbol,
                                        pool_copy(b->pool, symbol.at, symbol.length)});
        while (line > ptx && line[-1] != '\n')
            line--;
        memset(line, ' ', (size_t)(end - line));
        at = end;
    }
}

/* With -lineinfo, paths lead through the workspace and a link. Only what follows those is kept. */
static void shorten_paths(char *ptx)
{
    static const char start[] = "\"" NAMELESS_FOLDER "/gkc_";
    for (char *at = ptx; (at = strstr(at, start)); at++) {
        const char *kept = at + sizeof NAMELESS_FOLDER + 1, *slash = kept + strcspn(kept, "/\"");
        kept = *slash == '/' ? slash + 1 : kept;
        memmove(at + 1, kept, strlen(kept) + 1);
    }
}

void remove_wrapper_traces(struct unit *u, char *ptx)
{
    shorten_paths(ptx);
    take_instances(u, ptx);
}
