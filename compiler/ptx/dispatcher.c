/* Writes a dispatcher. A block finds its record in the table, works out the indices that it would
 * have in its op's own launch, and branches to that op's kernel, whose body is copied in. */
#include <stddef.h>

#include "compiler/base/memory_file.h"
#include "compiler/base/text.h"
#include "compiler/ptx/members.h"
#include "runtime/plan/merges.h"

enum { LARGEST_USUAL_PARAMETERS = 4096, FIRST_VERSION_WITH_LARGE_PARAMETERS = 801 };
enum { MOST_PRELOADED_BYTES = 96, LONGEST_SYMBOL = 500 };

_Static_assert(sizeof(struct gk_merge_table) == 544 && sizeof(struct gk_merge_record) == 24 &&
                   offsetof(struct gk_merge_table, start.zero) == 12 &&
                   offsetof(struct gk_merge_table, buckets) == 32 &&
                   offsetof(struct gk_merge_record, block) == 16,
               "the PTX spells out these layouts");

/* It bisects the records of the block's bucket, of which there is usually one. Threads beyond the
 * op's own block exit, and so count as having arrived at every barrier. */
static const char prologue[] =
    ".reg .v4 .u32 %gkc_tid, %gkc_ntid, %gkc_ctaid, %gkc_nctaid;\n"
    ".reg .b32 %gkc_shift, %gkc_stride, %gkc_zero, %gkc_block, %gkc_first, %gkc_count, %gkc_half;\n"
    ".reg .b32 %gkc_member, %gkc_threads, %gkc_rest, %gkc_word, %gkc_all;\n"
    ".reg .b64 %gkc_table, %gkc_record, %gkc_other, %gkc_wide;\n"
    ".reg .pred %gkc_test;\n"
    "ld.param.v2.u32 {%gkc_shift, %gkc_stride}, [gkc_table];\n"
    "ld.param.u32 %gkc_zero, [gkc_table+12];\n"
    "mov.u64 %gkc_table, gkc_table;\n"
    "mov.u32 %gkc_block, %ctaid.x;\n"
    "shr.u32 %gkc_rest, %gkc_block, %gkc_shift;\n"
    "mad.wide.u32 %gkc_other, %gkc_rest, 2, %gkc_table;\n"
    "ld.param.u8 %gkc_first, [%gkc_other+32];\n"
    "ld.param.u8 %gkc_count, [%gkc_other+33];\n"
    "mad.wide.u32 %gkc_record, %gkc_first, %gkc_stride, %gkc_table;\n"
    "add.u64 %gkc_record, %gkc_record, 544;\n"
    "$gkc_bisect:\n"
    ".pragma \"nounroll\";\n"
    "setp.le.u32 %gkc_test, %gkc_count, 1;\n"
    "@%gkc_test bra.uni $gkc_found;\n"
    "shr.u32 %gkc_half, %gkc_count, 1;\n"
    "sub.u32 %gkc_count, %gkc_count, %gkc_half;\n"
    "mad.wide.u32 %gkc_other, %gkc_half, %gkc_stride, %gkc_record;\n"
    "ld.param.u32 %gkc_first, [%gkc_other];\n"
    "setp.le.u32 %gkc_test, %gkc_first, %gkc_block;\n"
    "selp.b64 %gkc_record, %gkc_other, %gkc_record, %gkc_test;\n"
    "bra.uni $gkc_bisect;\n"
    "$gkc_found:\n"
    "ld.param.v2.u32 {%gkc_first, %gkc_member}, [%gkc_record];\n"
    "ld.param.v2.u32 {%gkc_nctaid.x, %gkc_rest}, [%gkc_record+8];\n"
    "ld.param.v2.u32 {%gkc_word, %gkc_all}, [%gkc_record+16];\n"
    "and.b32 %gkc_nctaid.y, %gkc_rest, 65535;\n"
    "shr.u32 %gkc_nctaid.z, %gkc_rest, 16;\n"
    "and.b32 %gkc_ntid.x, %gkc_word, 65535;\n"
    "shr.u32 %gkc_ntid.y, %gkc_word, 16;\n"
    "and.b32 %gkc_ntid.z, %gkc_all, 65535;\n"
    "shr.u32 %gkc_threads, %gkc_all, 16;\n"
    "mov.u32 %gkc_tid.x, %tid.x;\n"
    "setp.ge.u32 %gkc_test, %gkc_tid.x, %gkc_threads;\n"
    "@%gkc_test ret;\n"
    "sub.u32 %gkc_ctaid.x, %gkc_block, %gkc_first;\n";

struct writer {
    struct pool *pool;
    FILE *out;
    const struct ptx_member *members, *member;
    size_t count;
    struct string_set declared; /* at the top level */
};

#define SPAN(span) (int)(span).length, (span).at

/* Splits x, which so far is a thread's or a block's number, into x, y and z. */
static void write_split(const struct writer *w, const char *index, const char *is_flat)
{
    fprintf(w->out,
            "mov.u32 %%gkc_%1$s.y, 0;\n"
            "mov.u32 %%gkc_%1$s.z, 0;\n"
            "%2$s\n"
            "@%%gkc_test bra.uni $gkc_has_%1$s;\n"
            "div.u32 %%gkc_rest, %%gkc_%1$s.x, %%gkc_n%1$s.x;\n"
            "mul.lo.u32 %%gkc_word, %%gkc_rest, %%gkc_n%1$s.x;\n"
            "sub.u32 %%gkc_%1$s.x, %%gkc_%1$s.x, %%gkc_word;\n"
            "div.u32 %%gkc_%1$s.z, %%gkc_rest, %%gkc_n%1$s.y;\n"
            "mul.lo.u32 %%gkc_word, %%gkc_%1$s.z, %%gkc_n%1$s.y;\n"
            "sub.u32 %%gkc_%1$s.y, %%gkc_rest, %%gkc_word;\n"
            "$gkc_has_%1$s:\n",
            index, is_flat);
}

/* Branches among members by bisection, since a jump table would be one more miss in the cache. */
static void write_branches(const struct writer *w, size_t first, size_t count)
{
    if (count == 1) {
        fprintf(w->out, "bra.uni $gkc_member_%u;\n", w->members[first].number);
        return;
    }
    uint32_t middle = w->members[first + count / 2].number;
    fprintf(w->out, "setp.ge.u32 %%gkc_test, %%gkc_member, %u;\n", middle);
    fprintf(w->out, "@%%gkc_test bra.uni $gkc_from_%u;\n", middle);
    write_branches(w, first, count / 2);
    fprintf(w->out, "$gkc_from_%u:\n", middle);
    write_branches(w, first + count / 2, count - count / 2);
}

/* Members of one module share what they refer to. */
static size_t module_number(const struct writer *w)
{
    size_t number = 0;
    while (w->members[number].module != w->member->module)
        number++;
    return number;
}

/* Only a module's own code can read its constant memory as such, but any can read it as global
 * memory. Addresses do not tell which variable they are of, so all the module's go there. */
static bool moves_constants(const struct writer *w)
{
    for (const struct ptx_member *m = w->members; m < w->members + w->count; m++)
        EACH(v, m->tensors)
            if (m->module == w->member->module && gk_ptx_is((*v)->space, ".const"))
                return true;
    return false;
}

/* What stands for a token in the dispatcher, or NULL if it stays. */
static const char *rename_token(const struct writer *w, bool in_kernel, struct gk_ptx_span t)
{
    const struct ptx_member *member = w->member;
    if (GK_PTX_IS_ANY(t, "%tid", "%ntid", "%ctaid", "%nctaid"))
        return pool_format(w->pool, "%%gkc_%.*s", (int)t.length - 1, t.at + 1);
    if (*t.at == '%' || !gk_ptx_is_name(t))
        return NULL;
    if (in_kernel) {
        EACH(p, member->kernel->parameters)
            if (ptx_equal(p->name, t))
                return pool_format(w->pool, "%%gkc_argument%td",
                                   p - member->kernel->parameters.items);
        EACH(v, member->tensors)
            if (ptx_equal((*v)->name, t))
                return pool_format(w->pool, "%%gkc_tensor%td", v - member->tensors.items);
        EACH(v, member->shared)
            if (ptx_equal(v->name, t))
                return pool_format(w->pool, "gkc_shared+%u", v->offset);
    }
    return find_ptx_function(member->module, t) || find_ptx_variable(member->module, t)
               ? pool_format(w->pool, "%.*s$%zu", SPAN(t), module_number(w))
               : NULL;
}

/* It leaves out any linkage. */
static void write_statement(const struct writer *w, bool in_kernel,
                            const struct gk_ptx_statement *s)
{
    if (GK_PTX_IS_ANY(s->opcode, ".loc", ".shared"))
        return;
    const char *from = s->kind == GK_PTX_DIRECTIVE ? s->opcode.at : s->text.at;
    EACH_PTX_TOKEN(t, s->text) {
        const char *name = t.at == s->opcode.at ? NULL : rename_token(w, in_kernel, t);
        if (gk_ptx_is(t, ".const") && moves_constants(w))
            name = gk_ptx_is(s->opcode, "ld") ? ".global.nc" : ".global";
        if (name) {
            fprintf(w->out, "%.*s%s", (int)(t.at - from), from, name);
            from = t.at + t.length;
        }
    }
    fprintf(w->out, "%.*s\n", (int)(s->text.at + s->text.length - from), from);
}

static bool is_new(struct writer *w, const char *kind, struct gk_ptx_span name, size_t module)
{
    return add_if_new(w->pool, &w->declared,
                      pool_format(w->pool, "%s %.*s %zu", kind, SPAN(name), module));
}

static void write_references(struct writer *w)
{
    size_t module = module_number(w);
    EACH(external, w->member->externals)
        if (is_new(w, "external", (*external)->name, 0))
            fprintf(w->out, "%.*s\n", SPAN((*external)->text));
    EACH(v, w->member->variables)
        if (is_new(w, "variable", (*v)->name, module))
            write_statement(w, false, (*v)->declaration);
    EACH(f, w->member->functions)
        if (is_new(w, "prototype", (*f)->name, module)) {
            write_statement(w, false, (*f)->head);
            fputs(";\n", w->out);
        }
    EACH(f, w->member->functions)
        if (is_new(w, "body", (*f)->name, module))
            for (const struct gk_ptx_statement *s = (*f)->head;
                 s < (*f)->body.items + (*f)->body.count; s++)
                write_statement(w, false, s);
}

/* ptxas would put off loading the arguments until after the wait, by when a later launch has
 * emptied the constant cache. So they are used here, in a store that never happens. */
static void write_preloads(const struct writer *w)
{
    const ptx_variable_list *parameters = &w->member->kernel->parameters;
    uint64_t loaded = 0;
    fputs("mov.b32 %gkc_all, 0;\n", w->out);
    for (size_t i = 0; i + 1 < parameters->count; i++) {
        const struct ptx_variable *p = &parameters->items[i];
        uint32_t step = p->alignment >= 8 ? 8 : 4;
        for (uint32_t at = 0;
             p->alignment >= 4 && at + step <= p->bytes && (loaded += step) <= MOST_PRELOADED_BYTES;
             at += step)
            fprintf(w->out,
                    step == 8 ? "ld.param.b64 %%gkc_wide, [%%gkc_argument%zu+%u];\n"
                                "cvt.u32.u64 %%gkc_word, %%gkc_wide;\n%s"
                              : "ld.param.b32 %%gkc_word, [%%gkc_argument%zu+%u];\n%s",
                    i, at, "or.b32 %gkc_all, %gkc_all, %gkc_word;\n");
    }
    for (size_t i = 0; i < w->member->tensors.count; i++)
        fprintf(
            w->out,
            "cvt.u32.u64 %%gkc_word, %%gkc_tensor%zu;\nor.b32 %%gkc_all, %%gkc_all, %%gkc_word;\n",
            i);
    fputs("and.b32 %gkc_all, %gkc_all, %gkc_zero;\n"
          "setp.ne.u32 %gkc_test, %gkc_all, 0;\n"
          "cvt.u64.u32 %gkc_wide, %gkc_all;\n"
          "@%gkc_test st.global.u32 [%gkc_wide], %gkc_all;\n",
          w->out);
}

static void write_member(const struct writer *w)
{
    const struct ptx_member *member = w->member;
    const ptx_variable_list *parameters = &member->kernel->parameters;
    uint32_t end = sizeof(struct gk_merge_record);
    fprintf(w->out, "$gkc_member_%u:\n{\n.reg .b64 %%gkc_argument<%zu>;\n", member->number,
            parameters->count + 1);
    for (size_t i = 0; i < parameters->count; i++) {
        bool is_start = member->is_prepared && i + 1 == parameters->count;
        uint32_t size = (uint32_t)parameters->items[i].bytes, at = gk_place_argument(end, size);
        fprintf(w->out, "add.u64 %%gkc_argument%zu, %%gkc_%s, %zu;\n", i,
                is_start ? "table" : "record",
                is_start ? offsetof(struct gk_merge_table, start) : at);
        end = is_start ? end : at + size;
    }
    for (size_t i = 0; i < member->tensors.count; i++, end += sizeof(void *)) {
        end = gk_place_argument(end, sizeof(void *));
        fprintf(
            w->out,
            ".reg .b64 %%gkc_tensor%1$zu;\nld.param.u64 %%gkc_tensor%1$zu, [%%gkc_record+%2$u];\n",
            i, end);
    }
    if (member->is_prepared)
        write_preloads(w);
    EACH(s, member->kernel->body)
        write_statement(w, true, s);
    fputs("ret;\n}\n", w->out);
}

/* Profilers show this, so it lists the members, as far as they fit. */
static const char *name_dispatcher(const struct writer *w)
{
    const char *symbol = "gkc_merged";
    for (const struct ptx_member *m = w->members; m < w->members + w->count; m++)
        if (strlen(symbol) + strlen(m->name) < LONGEST_SYMBOL)
            symbol = pool_format(w->pool, "%s$%u$%s", symbol, m->number, m->name);
    return symbol;
}

static void write_header(const struct writer *w, uint32_t table_size)
{
    uint32_t version =
                 table_size > LARGEST_USUAL_PARAMETERS ? FIRST_VERSION_WITH_LARGE_PARAMETERS : 0,
             target = 0, alignment = 0;
    for (const struct ptx_member *m = w->members; m < w->members + w->count; m++) {
        version = MAX(version, ptx_version(m->module));
        target = MAX(target, m->module->target);
        alignment = MAX(alignment, m->shared_alignment);
    }
    fprintf(w->out, ".version %u.%u\n.target sm_%u\n.address_size 64\n", version / 100,
            version % 100, target);
    fprintf(w->out, ".extern .shared .align %u .b8 gkc_shared[];\n", alignment);
}

struct dispatcher_text write_dispatcher(struct pool *pool, const struct ptx_member *members,
                                        size_t count, uint32_t table_size, uint32_t registers)
{
    struct pool scratch = {0};
    struct memory_file file;
    struct writer w = {&scratch, open_memory_file(&file), members, .count = count};
    struct dispatcher_text made = {.symbol = pool_format(pool, "%s", name_dispatcher(&w))};
    write_header(&w, table_size);
    for (w.member = members; w.member < members + count; w.member++)
        write_references(&w);
    fprintf(w.out, ".visible .entry %s(.param .align %d .b8 gkc_table[%u])\n.maxnreg %u\n{\n%s",
            made.symbol, GK_RECORD_ALIGNMENT, table_size, registers, prologue);
    write_split(&w, "ctaid", "setp.eq.u32 %gkc_test, %gkc_rest, 0x10001;");
    write_split(&w, "tid", "setp.eq.u32 %gkc_test, %gkc_threads, %gkc_ntid.x;");
    write_branches(&w, 0, count);
    for (w.member = members; w.member < members + count; w.member++)
        write_member(&w);
    fputs("}\n", w.out);
    char *text = close_memory_file(&file);
    made.ptx = pool_format(pool, "%s", text);
    free(text);
    pool_free(&scratch);
    return made;
}
