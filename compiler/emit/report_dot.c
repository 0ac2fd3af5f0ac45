/* The schedule for Graphviz: a box for each stage, and an edge for each order that the plan keeps.
 */
#include "compiler/emit/json_writer.h"
#include "compiler/emit/report.h"

/* Prints text for use within quotes. Graphviz also reads entities there, and wants UTF-8. */
static void print_escaped(const char *text, FILE *out)
{
    json_t *valid = json_text(text);
    for (const char *c = json_string_value(valid); *c; c++) {
        if (*c == '&')
            fputs("&amp;", out);
        else
            fprintf(out, *c == '"' || *c == '\\' ? "\\%c" : "%c",
                    (unsigned char)*c < ' ' ? '?' : *c);
    }
    json_decref(valid);
}

static long node_of(const struct report *r, const struct gkp_op *op)
{
    return op - r->plan->ops.at;
}

static void print_node(const struct report *r, const struct gkp_op *op, FILE *out)
{
    fprintf(out, "    op%ld [fillcolor=%u,%s label=\"", node_of(r, op), op->stream % 12 + 1,
            addition_of(r, op) == NOT_ADDED ? "" : " peripheries=2,");
    print_escaped(gk_string(r->plan, op->name), out);
    fputs("\\n", out);
    print_escaped(gk_string(r->plan, op->file), out);
    fprintf(out, ":%u\\n%s, stream %u\"];\n", op->line, time_text(op->cost).text, op->stream);
}

static void print_edge(const struct report *r, const struct gkp_op *op, struct link link, FILE *out)
{
    fprintf(out, "  op%ld -> op%ld [style=%s", node_of(r, link.from), node_of(r, op),
            link.kind < REUSES_BYTES    ? "solid"
            : link.kind == REUSES_BYTES ? "dashed, color=firebrick"
                                        : "dotted");
    if (link.theirs) {
        fputs(", label=\" ", out);
        print_escaped(gk_string(r->plan, link.theirs->name), out);
        fputc('"', out);
    }
    fputs("];\n", out);
}

static void print_block(const struct report *r, FILE *out)
{
    const struct gk_timeline *t = r->timeline;
    uint32_t *before = find_previous(r);
    link_list links = {0};
    for (uint32_t stage = 0; stage < t->stage_count; stage++) {
        fprintf(out, "  subgraph cluster_%td_%u {\n    label=\"stage %u\";\n",
                r->block - r->plan->blocks.at, stage, stage);
        for (uint32_t i = t->stage_starts[stage]; i < t->stage_starts[stage + 1]; i++)
            print_node(r, &r->ops[t->issued_at[t->stage_ops[i]]], out);
        fputs("  }\n", out);
    }
    for (const struct gkp_op *op = r->ops; op < r->ops + r->op_count; op++) {
        list_links(r, before, op, &links);
        EACH(link, links)
            print_edge(r, op, *link, out);
        EACH_SIDE(side, block, r->plan, op) {
            struct report body = report_on_body(r, block);
            fprintf(out, "  subgraph cluster_%td {\n  label=\"%s\";\n",
                    body.block - r->plan->blocks.at,
                    side                  ? "else"
                    : op->tag == GKP_LOOP ? "each pass"
                                          : "then");
            print_block(&body, out);
            fputs("  }\n", out);
            if (body.op_count > 0)
                fprintf(out, "  op%ld -> op%ld [style=bold, arrowhead=odot];\n", node_of(r, op),
                        node_of(r, body.ops));
        }
    }
    free(links.items);
    free(before);
}

void print_dot(const struct report *r, FILE *out)
{
    fputs("digraph \"", out);
    print_escaped(gk_string(r->plan, r->entry->name), out);
    fputs("\" {\n  graph [color=gray, labeljust=l, fontname=sans, fontsize=10];\n"
          "  node [shape=box, style=\"rounded,filled\", colorscheme=set312, fontname=sans, "
          "fontsize=10];\n"
          "  edge [fontname=sans, fontsize=9];\n",
          out);
    print_block(r, out);
    fputs("}\n", out);
}
