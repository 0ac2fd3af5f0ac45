/* Elaborates in rounds. Each round that asks the catalogue for something new is thrown away with
 * its messages, and done again once that has been read. A graph that declares all it calls needs
 * one. */
#include "compiler/base/memory_file.h"
#include "compiler/driver/compilation.h"

static bool elaborate_once(struct compilation *c)
{
    struct elaborate_options options = c->options->source;
    options.skips_values = c->options->purpose == FOR_REPORT;
    options.limits_memory = limits_memory(c->options);
    options.catalogue = &c->catalogue;
    if (!options.weights)
        options.weights = path_beside(&c->context.pool, c->path, "");
    c->source.context = &c->context;
    bool ok = elaborate(&c->syntax, &options, &c->source);
    const string_list *shards = &c->context.tensor_files.shards.texts;
    APPEND(c->context.files_read, shards->items, shards->count);
    return ok;
}

bool elaborate_source(struct compilation *c)
{
    if (!open_catalogue(c))
        return false;
    struct diagnostics *d = c->diagnostics, before = *d;
    for (;;) {
        struct memory_file messages;
        uint64_t taken = bytes_taken();
        d->stream = open_memory_file(&messages);
        bool ok = elaborate_once(c), is_last = !read_requests(&c->catalogue);
        char *text = close_memory_file(&messages);
        d->stream = before.stream;
        if (is_last && *text)
            fputs(text, d->stream);
        free(text);
        if (is_last)
            return ok;
        *d = before;
        module_free(&c->source);
        context_free(&c->context);
        c->source = (struct module){0};
        c->context = (struct ir_context){0};
        c->syntax.taken_before += bytes_taken() - taken;
    }
}
