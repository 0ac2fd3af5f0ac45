/* Joins modules end to end. A private name that another module has too is renamed, a weak
 * definition is kept once, and the external declarations of what is defined are dropped. PTX needs
 * a declaration before each use, so the order is: functions' prototypes, variables, and bodies. */
#include "compiler/ptx/link.h"

#include "compiler/base/hash.h"
#include "compiler/base/memory_file.h"

enum linkage { EXTERNAL, WEAK, PUBLIC, PRIVATE };
enum part { PROTOTYPES, VARIABLES, BODIES, PART_COUNT };

/* A function or a variable at the top level, with any body. */
struct item {
    const struct gk_ptx_statement *head, *end;
    enum linkage linkage;
    bool is_function, is_definition;
};

struct symbol {
    const struct gk_ptx_statement *chosen; /* its best declaration, among those not private */
    int rank;
    size_t first_module;
    bool is_in_several;
    UT_hash_handle hh;
};

struct linker {
    struct pool pool;
    struct symbol *symbols;
    struct memory_file parts[PART_COUNT];
    size_t module;
    struct symbol *renamed; /* in the current module */
};

static enum linkage linkage_of(const struct gk_ptx_statement *s)
{
    struct gk_ptx_span first = gk_ptx_token(s->text.at);
    return gk_ptx_is(first, ".extern")                ? EXTERNAL
           : GK_PTX_IS_ANY(first, ".weak", ".common") ? WEAK
           : gk_ptx_is(first, ".visible")             ? PUBLIC
                                                      : PRIVATE;
}

/* Moves on from `item->end`, which is NULL at the start. */
static bool next_item(const struct ptx_module *m, struct item *item)
{
    const struct gk_ptx_statement *s = item->end ? item->end : m->statements.items,
                                  *end = m->statements.items + m->statements.count;
    while (s < end && !GK_PTX_IS_ANY(s->opcode, ".func", ".entry", ".global", ".const", ".shared"))
        s++;
    if (s == end)
        return false;
    *item = (struct item){s, s + 1, linkage_of(s), GK_PTX_IS_ANY(s->opcode, ".func", ".entry"),
                          .is_definition = false};
    const struct ptx_function *f = item->is_function ? find_ptx_function(m, s->name) : NULL;
    if (f && f->head == s)
        item->end = f->body.items + f->body.count;
    item->is_definition = item->is_function ? item->end > s + 1 : item->linkage != EXTERNAL;
    return true;
}

static struct symbol *find_symbol(struct symbol *table, struct gk_ptx_span name)
{
    struct symbol *symbol;
    HASH_FIND(hh, table, name.at, name.length, symbol);
    return symbol;
}

static struct symbol *add_symbol(struct linker *l, struct symbol **table, struct gk_ptx_span name)
{
    struct symbol *symbol = find_symbol(*table, name);
    if (!symbol) {
        symbol = POOL_INIT(&l->pool, struct symbol, {.first_module = l->module});
        HASH_ADD_KEYPTR(hh, *table, name.at, name.length, symbol);
    }
    return symbol;
}

/* Returns a public definition that is not the first of its name, or NULL. */
static const struct gk_ptx_statement *list_symbols(struct linker *l, const struct ptx_module *m)
{
    for (struct item item = {0}; next_item(m, &item);) {
        struct symbol *symbol = add_symbol(l, &l->symbols, item.head->name);
        symbol->is_in_several |= symbol->first_module != l->module;
        int rank = item.linkage == PRIVATE ? 0 : item.is_definition ? 1 + (int)item.linkage : 1;
        if (rank == 1 + PUBLIC && symbol->rank == rank)
            return item.head;
        if (rank > symbol->rank) {
            symbol->rank = rank;
            symbol->chosen = item.head;
        }
    }
    return NULL;
}

static void write_statement(const struct linker *l, const struct gk_ptx_statement *s, FILE *out)
{
    if (gk_ptx_is(s->opcode, ".loc"))
        return;
    const char *from = s->text.at;
    fputc('\n', out);
    EACH_PTX_TOKEN(token, s->text)
        if (find_symbol(l->renamed, token)) {
            fprintf(out, "%.*s$%zu", (int)(token.at + token.length - from), from, l->module);
            from = token.at + token.length;
        }
    fprintf(out, "%.*s", (int)(s->text.at + s->text.length - from), from);
}

static void write_module(struct linker *l, const struct ptx_module *m)
{
    for (struct item item = {0}; next_item(m, &item);) {
        const struct symbol *symbol = find_symbol(l->symbols, item.head->name);
        if (item.linkage == PRIVATE && symbol->is_in_several)
            add_symbol(l, &l->renamed, item.head->name);
    }
    for (struct item item = {0}; next_item(m, &item);) {
        if (item.linkage == PRIVATE ? !item.is_definition
                                    : find_symbol(l->symbols, item.head->name)->chosen != item.head)
            continue;
        FILE *out = l->parts[item.is_function ? PROTOTYPES : VARIABLES].stream;
        /* A kernel's prototype cannot have its launch bounds. */
        const struct ptx_function *f =
            item.is_definition && item.is_function ? find_ptx_function(m, item.head->name) : NULL;
        struct gk_ptx_statement head = *item.head;
        if (f && f->is_kernel && f->parameters_end)
            head.text.length = (size_t)(f->parameters_end + 1 - head.text.at);
        write_statement(l, &head, out);
        if (!f)
            continue;
        fputc(';', out);
        for (const struct gk_ptx_statement *s = item.head; s < item.end; s++)
            write_statement(l, s, l->parts[BODIES].stream);
    }
    HASH_CLEAR(hh, l->renamed);
}

/* The version and the target are the first module's. */
static const char *header_of(struct pool *pool, const struct ptx_module *m)
{
    const struct gk_ptx_span *version = &m->statements.items->text;
    return pool_format(pool, "%.*s\n.target sm_%u%.1s\n.address_size 64", (int)version->length,
                       version->at, m->target, &m->suffix);
}

const char *link_ptx(struct pool *pool, const ptx_module_list *modules, const char **clash)
{
    struct linker l = {0};
    const struct gk_ptx_statement *twice = NULL;
    for (; !twice && l.module < modules->count; l.module++)
        twice = list_symbols(&l, modules->items[l.module]);
    for (int part = 0; part < PART_COUNT; part++)
        open_memory_file(&l.parts[part]);
    for (l.module = 0; !twice && l.module < modules->count; l.module++)
        write_module(&l, modules->items[l.module]);
    const char *text = header_of(pool, modules->items[0]);
    for (int part = 0; part < PART_COUNT; part++) {
        char *written = close_memory_file(&l.parts[part]);
        text = pool_format(pool, "%s\n%s\n", text, written);
        free(written);
    }
    *clash = twice ? pool_copy(pool, twice->name.at, twice->name.length) : NULL;
    HASH_CLEAR(hh, l.symbols);
    pool_free(&l.pool);
    return twice ? NULL : text;
}

static bool begins_with(struct gk_ptx_span name, const char *prefix)
{
    return name.length >= strlen(prefix) && memcmp(name.at, prefix, strlen(prefix)) == 0;
}

static bool is_in_device_runtime(struct gk_ptx_span name)
{
    return begins_with(name, "__cudaCDP") || begins_with(name, "cudaCG");
}

const char *find_unresolved(struct pool *pool, const struct ptx_module *m)
{
    for (struct item item = {0}; next_item(m, &item);) {
        struct gk_ptx_span name = item.head->name;
        if (item.linkage == EXTERNAL && !gk_ptx_is(item.head->opcode, ".shared") &&
            !GK_PTX_IS_ANY(name, "vprintf", "vfprintf", "malloc", "free") &&
            !begins_with(name, "__") && !begins_with(name, "cudaGraph") &&
            !is_in_device_runtime(name))
            return pool_copy(pool, name.at, name.length);
    }
    return NULL;
}

bool uses_device_runtime(const struct ptx_module *m)
{
    for (struct item item = {0}; next_item(m, &item);)
        if (item.linkage == EXTERNAL && is_in_device_runtime(item.head->name))
            return true;
    return false;
}
