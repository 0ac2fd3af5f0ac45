#include "compiler/emit/c_source.h"

#include <ctype.h>

#include "compiler/base/files.h"
#include "compiler/emit/report.h"
#include "compiler/schedule/machine.h"

/* `change_case` is toupper, tolower or NULL. */
static char *identifier_of(struct pool *pool, const char *text, int (*change_case)(int))
{
    char *name = pool_format(pool, "%s", text);
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c))
            *c = '_';
        else if (change_case)
            *c = (char)change_case(*c);
    return name;
}

const char *prefix_for(struct pool *pool, const char *path)
{
    const char *name = base_name(path), *dot = strrchr(name, '.');
    name = identifier_of(pool, pool_copy(pool, name, dot ? (size_t)(dot - name) : strlen(name)),
                         tolower);
    return isalpha((unsigned char)*name) ? name : pool_format(pool, "plan_%s", name);
}

bool is_identifier(const char *text)
{
    const char *c = text;
    while (isalnum((unsigned char)*c) || *c == '_')
        c++;
    return !*c && isalpha((unsigned char)*text);
}

/* A question mark could begin a trigraph. */
static void print_string(const char *text, FILE *out)
{
    fputc('"', out);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        fprintf(out, *c < ' ' || *c > '~' ? "\\%03o" : strchr("\"\\?", *c) ? "\\%c" : "%c", *c);
    fputc('"', out);
}

static void declare_array(const char *prefix, FILE *out)
{
    fprintf(out,
            "#ifdef __cplusplus\nextern \"C\" {\n#endif\n"
            "/* For gkrt_plan_open_memory, if the output of `gkc --emit c` is linked. */\n"
            "extern const unsigned char %s_plan[];\nextern const size_t %s_plan_size;\n"
            "#ifdef __cplusplus\n}\n#endif\n",
            prefix, prefix);
}

void print_plan_array(const gkrt_plan *plan, const char *prefix, FILE *out)
{
    const unsigned char *bytes = plan->bytes;
    fputs(GENERATED_MARK "#include <stddef.h>\n\n", out);
    declare_array(prefix, out);
    fprintf(out, "\nconst size_t %s_plan_size = %zu;\nconst unsigned char %s_plan[] = {", prefix,
            plan->size, prefix);
    for (size_t i = 0; i < plan->size; i++)
        fprintf(out, i % 24 ? "%u," : "\n%u,", bytes[i]);
    fputs("\n};\n", out);
}

struct header {
    struct pool pool;
    const char *macro; /* the prefix, in capitals */
    struct string_set taken;
    FILE *out;
};

static void begin_header(struct header *h, const char *prefix, const char *guard, FILE *out)
{
    *h = (struct header){.out = out};
    h->macro = identifier_of(&h->pool, prefix, toupper);
    fprintf(out,
            GENERATED_MARK
            "#ifndef %s_%s\n#define %s_%s\n\n#include <stddef.h>\n#include <stdint.h>\n\n",
            h->macro, guard, h->macro, guard);
}

static void end_header(struct header *h)
{
    fputs("\n#endif\n", h->out);
    pool_free(&h->pool);
}

/* Appends underscores until the identifier is new, since `w.0` and `w_0` must not become one. */
static const char *distinct_name(struct header *h, const char *text)
{
    const char *name = identifier_of(&h->pool, text, NULL);
    while (!add_if_new(&h->pool, &h->taken, name))
        name = pool_format(&h->pool, "%s_", name);
    return name;
}

static void define_text(struct header *h, const char *kind, const char *name, const char *text)
{
    fprintf(h->out, "#define %s_%s_%s ", h->macro, kind, name);
    print_string(text, h->out);
    fputc('\n', h->out);
}

static void define_number(struct header *h, const char *kind, const char *name, uint64_t number)
{
    fprintf(h->out, "#define %s_%s%s%s %llu\n", h->macro, kind, *name ? "_" : "", name,
            (unsigned long long)number);
}

static void define_integer(struct header *h, const char *kind, const char *name, int64_t number)
{
    if (number >= 0)
        define_number(h, kind, name, (uint64_t)number);
    else
        fprintf(h->out, "#define %s_%s_%s (%lld - 1)\n", h->macro, kind, name,
                (long long)number + 1);
}

static void define_tensor(struct header *h, const gkrt_plan *plan, const struct gkp_tensor *tensor)
{
    const char *name = distinct_name(h, gk_string(plan, tensor->name));
    fprintf(h->out, "\n/* %s */\n", kind_names[tensor->kind]);
    define_text(h, "NAME", name, gk_string(plan, tensor->name));
    fprintf(h->out, "#define %s_TYPE_%s GKRT_%s\n", h->macro, name,
            identifier_of(&h->pool, gk_types[tensor->type].name, toupper));
    define_number(h, "RANK", name, tensor->axes.count);
    for (uint32_t i = 0; i < tensor->axes.count; i++)
        define_number(h, pool_format(&h->pool, "DIM%u", i), name,
                      plan->axes.at[tensor->axes.first + i].extent);
    define_number(h, "COUNT", name, tensor->size / gk_types[tensor->type].size);
    define_number(h, "BYTES", name, tensor->size);
    gkrt_tensor_info info = {.size = sizeof info};
    gkrt_plan_tensor(plan, (size_t)(tensor - plan->tensors.at), &info);
    for (uint32_t i = 0; i < tensor->axes.count; i++)
        if (info.lengths[i])
            define_text(h, pool_format(&h->pool, "LENGTH%u", i), name, info.lengths[i]);
    if (info.has_range) {
        define_integer(h, "LEAST", name, info.least);
        define_integer(h, "MOST", name, info.most);
    }
}

void print_plan_header(const gkrt_plan *plan, const char *prefix, FILE *out)
{
    struct header h;
    uint64_t arenas[GKP_BACKEND_COUNT] = {0}, largest = 0;
    begin_header(&h, prefix, "PLAN_H", out);
    declare_array(prefix, out);
    fputs("\n/* Of the first device or the host, as gkrt_options takes it. The last serves any "
          "target. */\n",
          out);
    for (const struct gkp_target *t = plan->targets.at; t < plan->targets.at + plan->targets.count;
         t++) {
        arenas[t->backend] = MAX(arenas[t->backend], plan->arenas.at[t->arenas.first].size + 1);
        largest = MAX(largest, arenas[t->backend] - 1);
    }
    for (int backend = 0; backend < GKP_BACKEND_COUNT; backend++)
        if (arenas[backend])
            define_number(&h, "ARENA_SIZE", identifier_of(&h.pool, backend_names[backend], toupper),
                          arenas[backend] - 1);
    define_number(&h, "ARENA_SIZE", "", largest);
    fputc('\n', out);
    for (uint32_t i = plan->targets.at->entries.first; i < gk_end(plan->targets.at->entries); i++) {
        const char *name = gk_string(plan, plan->entries.at[i].name);
        define_text(&h, "ENTRY", distinct_name(&h, name), name);
    }
    h.taken = (struct string_set){0};
    for (size_t i = 0; i < plan->tensors.count; i++)
        define_tensor(&h, plan, &plan->tensors.at[i]);
    end_header(&h);
}

const char *schedule_header_fault(const struct report *r)
{
    for (const struct gkp_op *op = r->ops; op < r->ops + r->op_count; op++)
        if (gk_body_of(r->plan, op, 0) != GKP_NONE)
            return "loops or branches that are decided at run time";
    if (r->plan->lengths.count > 0)
        return "shapes that vary";
    return r->target->in_flight > 1 ? "runs in flight" : NULL;
}

/* C has no empty array, so each ends with a 0 more. */
static void print_list(const char *prefix, const char *name, const uint32_t *items, size_t count,
                       FILE *out)
{
    fprintf(out, "static const uint32_t %s_%s[] = {", prefix, name);
    for (size_t i = 0; i < count; i++)
        fprintf(out, i % 16 ? " %u," : "\n    %u,", items[i]);
    fputs("\n    0};\n", out);
}

static void print_slice(const index_list *list, size_t first, FILE *out)
{
    fprintf(out, ", %zu, %zu", first, list->count - first);
}

static void print_ops(const struct report *r, const char *prefix, FILE *out)
{
    index_list lists = {0};
    use_list uses = {0};
    fprintf(out,
            "\n/* In the source's order. An op starts once the one before it on its stream, and "
            "those that it\n"
            " * waits for, have finished. Each `first` and `count` are a stretch of %s_lists. */\n"
            "static const struct %s_op {\n    const char *name;\n    uint32_t stream, stage;\n"
            "    uint32_t first_wait, wait_count;   /* ops */\n"
            "    uint32_t first_read, read_count;   /* buffers */\n"
            "    uint32_t first_write, write_count; /* buffers */\n} %s_ops[] = {\n",
            prefix, prefix, prefix);
    for (uint32_t position = 0; position < r->op_count; position++) {
        const struct gkp_op *op = &r->ops[r->timeline->issued_at[position]];
        fputs("    {", out);
        print_string(gk_string(r->plan, op->name), out);
        fprintf(out, ", %u, %u", op->stream, op->stage);
        for (uint32_t w = op->waits.first; w < gk_end(op->waits); w++)
            PUSH(lists, r->ops[r->plan->waits.at[w].op].position);
        print_slice(&lists, lists.count - op->waits.count, out);
        list_uses(r, op, &uses);
        for (unsigned mode = GKP_READ; mode <= GKP_WRITE; mode++) {
            size_t first = lists.count;
            EACH(use, uses)
                if ((*use)->mode & mode)
                    PUSH(lists, r->buffer_numbers[(*use)->buffer]);
            print_slice(&lists, first, out);
        }
        fputs("},\n", out);
    }
    fputs("    {NULL, 0, 0, 0, 0, 0, 0, 0, 0}};\n", out);
    print_list(prefix, "lists", lists.items, lists.count, out);
    free(lists.items);
    free(uses.items);
}

static void print_buffers(const struct report *r, const char *prefix, FILE *out)
{
    fprintf(out,
            "\nstatic const struct %s_buffer {\n    const char *name, *kind;\n    uint64_t size;\n"
            "    int64_t offset; /* in the arena of its place, or -1 for a tensor */\n"
            "    uint32_t place; /* devices are 0 to 15, the host 16 and pinned memory 17 */\n} "
            "%s_buffers[] = {\n",
            prefix, prefix);
    EACH(number, r->buffers) {
        const struct gkp_buffer *b = &r->plan->buffers.at[*number];
        fputs("    {", out);
        print_string(gk_string(r->plan, b->name), out);
        fprintf(out, ", \"%s\", %llu, %lld, %u},\n",
                kind_names[b->tensor == GKP_NONE ? KIND_TEMP : r->plan->tensors.at[b->tensor].kind],
                (unsigned long long)b->size, b->tensor == GKP_NONE ? (long long)b->offset : -1,
                b->place);
    }
    fputs("    {NULL, NULL, 0, 0, 0}};\n", out);
}

void print_schedule_header(const struct report *r, const char *prefix, FILE *out)
{
    const struct gk_timeline *t = r->timeline;
    struct header h;
    begin_header(&h, prefix, "SCHEDULE_H", out);
    define_number(&h, "OP_COUNT", "", r->op_count);
    define_number(&h, "BUFFER_COUNT", "", r->buffers.count);
    define_number(&h, "STREAM_COUNT", "", t->stream_count);
    define_number(&h, "STAGE_COUNT", "", t->stage_count);
    for (uint32_t i = r->target->arenas.first; i < gk_end(r->target->arenas); i++) {
        const struct gkp_arena *arena = &r->plan->arenas.at[i];
        const char *place = arena->place ? pool_format(&h.pool, "%u", arena->place) : "";
        define_number(&h, "ARENA_BYTES", place, arena->size);
        define_number(&h, "ARENA_ALIGNMENT", place, arena->alignment);
    }
    fputs("\n/* The order of issue, in which one thread may also run them. */\n", out);
    print_list(prefix, "order", t->order, r->op_count, out);
    fputs("/* Stage s has the ops from stage_starts[s] up to stage_starts[s + 1], which may run "
          "together. */\n",
          out);
    print_list(prefix, "stage_starts", t->stage_starts, (size_t)t->stage_count + 1, out);
    print_list(prefix, "stage_ops", t->stage_ops, r->op_count, out);
    print_ops(r, prefix, out);
    print_buffers(r, prefix, out);
    end_header(&h);
}
