#include "compiler/emit/page.h"

#include <sys/stat.h>

#include "compiler/base/sort.h"
#include "compiler/base/sources.h"
#include "compiler/emit/json_writer.h"
#include "compiler/emit/report.h"

enum { LONGEST_LINE = 400 };

static bool has_text(const json_t *object, const char *key, const char *text)
{
    json_t *wanted = json_text(text);
    bool has = json_equal(json_object_get(object, key), wanted);
    json_decref(wanted);
    return has;
}

static const char *find_mismatch(const struct report *r, const json_t *profile)
{
    const json_t *ops = json_object_get(profile, "ops");
    if (!json_is_array(ops) ||
        !json_is_number(json_object_get(json_object_get(profile, "run"), "median")))
        return "is not what 'gkc profile --json' writes";
    if (!has_text(profile, "entry", gk_string(r->plan, r->entry->name)))
        return "is of another entry; --entry chooses one";
    if (!has_text(profile, "target", gk_string(r->plan, r->target->name)))
        return "is of another target; --target chooses one";
    bool matches = json_array_size(ops) == r->op_count;
    for (const struct gkp_op *op = r->ops; matches && op < r->ops + r->op_count; op++) {
        const json_t *measured = json_array_get(ops, op->position);
        matches = has_text(measured, "name", gk_string(r->plan, op->name)) &&
                  json_is_number(json_object_get(measured, "median"));
    }
    return matches ? NULL : "has other ops than this plan";
}

json_t *read_profile_for(const struct report *r, const char *path, struct diagnostics *d)
{
    struct pool pool = {0};
    const struct source *source = read_source(&pool, d, NULL, path, path);
    json_t *profile = source ? json_loadb(source->text, source->size, 0, NULL) : NULL;
    const char *mismatch = source ? find_mismatch(r, profile) : NULL;
    pool_free(&pool);
    if (!mismatch)
        return profile;
    report_error(d, NULL, "%s %s", path, mismatch);
    json_decref(profile);
    return NULL;
}

/* A plan may name any file as its source, so only regular .gk files are read into the page. */
static const char *find_source(struct pool *pool, const string_list *folders, const char *label)
{
    struct stat facts;
    EACH(folder, *folders) {
        const char *path = pool_format(pool, "%s/%s", **folder ? *folder : ".", label);
        const struct source *source = has_suffix(real_path(pool, path), ".gk") &&
                                              stat(path, &facts) == 0 && S_ISREG(facts.st_mode)
                                          ? read_source(pool, SILENTLY, NULL, path, label)
                                          : NULL;
        if (source)
            return source->text;
    }
    return "";
}

/* By file, and then by number: the lines that ops stand on. */
static json_t *gather_lines(const struct report *r, const string_list *folders)
{
    const gkrt_plan *plan = r->plan;
    struct gkp_range ops = gk_ops_of(plan, r->target);
    uint64_t *locations = NEW_ARRAY(uint64_t, ops.count);
    for (uint32_t i = 0; i < ops.count; i++)
        locations[i] =
            (uint64_t)plan->ops.at[ops.first + i].file << 32 | plan->ops.at[ops.first + i].line;
    size_t count = sort_distinct(locations, ops.count);
    struct pool pool = {0};
    json_t *files = json_array(), *lines = NULL;
    const char *at = "";
    for (size_t i = 0, line = 1; i < count; i++) {
        if (i == 0 || locations[i] >> 32 != locations[i - 1] >> 32) {
            const char *label = gk_string(plan, (uint32_t)(locations[i] >> 32));
            at = find_source(&pool, folders, label);
            line = 1;
            json_array_append_new(files, json_pack("[oo]", json_text(label), lines = json_array()));
        }
        for (; *at && line < (uint32_t)locations[i]; line++)
            at += strcspn(at, "\n") + (strchr(at, '\n') != NULL);
        if (*at)
            json_array_append_new(
                lines,
                json_pack("[Io]", (json_int_t)line,
                          json_text(pool_copy(&pool, at, MIN(strcspn(at, "\r\n"), LONGEST_LINE)))));
    }
    pool_free(&pool);
    free(locations);
    return files;
}

/* For each op, in the source's order: each op that it follows, the kind of link, and its buffers.
 */
static json_t *describe_links(const struct report *r)
{
    json_t *ops = json_array(), *bodies = json_array(), *temporaries = json_array();
    uint32_t *before = find_previous(r);
    link_list links = {0};
    for (uint32_t position = 0; position < r->op_count; position++) {
        const struct gkp_op *op = &r->ops[r->timeline->issued_at[position]];
        json_t *own = json_array();
        list_links(r, before, op, &links);
        EACH(l, links)
            json_array_append_new(
                own,
                json_pack(
                    "[IiII]", (json_int_t)l->from->position, (int)l->kind,
                    l->ours ? (json_int_t)r->buffer_numbers[l->theirs - r->plan->buffers.at] : -1,
                    l->ours ? (json_int_t)r->buffer_numbers[l->ours - r->plan->buffers.at] : -1));
        json_array_append_new(ops, own);
        EACH_SIDE(side, block, r->plan, op) {
            struct report body = report_on_body(r, block);
            json_array_append_new(bodies, describe_links(&body));
        }
    }
    for (size_t i = 0; i < r->buffers.count; i++)
        if (r->plan->buffers.at[r->buffers.items[i]].block == r->block - r->plan->blocks.at)
            json_array_append_new(temporaries, json_integer((json_int_t)i));
    free(links.items);
    free(before);
    return json_pack("{so so so}", "links", ops, "temporaries", temporaries, "bodies", bodies);
}

/* In JSON, < occurs only within strings, and there it can be escaped. */
static void print_data(const char *name, const char *json, FILE *out)
{
    fprintf(out, "<script type=\"application/json\" id=\"%s\">", name);
    for (size_t length; *json; json += length + (json[length] != '\0')) {
        fwrite(json, 1, length = strcspn(json, "<"), out);
        fputs(json[length] ? "\\u003c" : "", out);
    }
    fputs("</script>\n", out);
}

void print_page(const struct report *r, const char *title, const string_list *folders,
                json_t *profile, FILE *out)
{
    json_t *more =
        json_pack("{so so so sO?}", "title", json_text(title), "lines", gather_lines(r, folders),
                  "block", describe_links(r), "profile", profile);
    char *report = json_of(r), *rest = json_dumps(more, JSON_COMPACT);
    if (!rest)
        out_of_memory();
    fprintf(out, "%s<style>\n%s</style>\n", page_markup, page_style);
    print_data("report", report, out);
    print_data("more", rest, out);
    fprintf(out, "<script>\n%s</script>\n", page_script);
    free(report);
    free(rest);
    json_decref(more);
}
