/* Writes a syntax tree back as graph source, in one normal form: a statement on each line, no
 * comments, and brackets around every operation that is the operand of another. The exception is
 * an index that begins with a minus, whose meaning a bracket would change. Parsing the text gives
 * the same tree. */
#include <inttypes.h>

#include "compiler/base/text.h"
#include "grammar/syntax.h"

static void print_expression(FILE *out, const struct expression *x);

static const char *text_of(struct word word)
{
    return word.name->text;
}

/* Prints nothing, not even `before`, if `x` is NULL. */
static void print_after(FILE *out, const char *before, const struct expression *x)
{
    if (!x)
        return;
    fputs(before, out);
    print_expression(out, x);
}

static void print_list(FILE *out, const char *open, struct expression_list list, const char *close)
{
    fputs(open, out);
    for (const struct expression *x = list.first; x; x = x->next)
        print_after(out, x == list.first ? "" : ", ", x);
    fputs(close, out);
}

static bool is_operation(const struct expression *x)
{
    return x && (x->kind == EXPR_UNARY || x->kind == EXPR_BINARY || x->kind == EXPR_CONDITIONAL);
}

static void print_operand(FILE *out, const char *before, const struct expression *x)
{
    fputs(before, out);
    print_after(out, is_operation(x) ? "(" : "", x);
    fputs(is_operation(x) ? ")" : "", out);
}

/* With `keeps_minus`, no bracket is put before the minus that the operation begins with. */
static void print_operation(FILE *out, const struct expression *x, bool keeps_minus)
{
    if (x->kind == EXPR_UNARY)
        print_operand(out, operator_text(x->symbol), x->first);
    else if (keeps_minus)
        print_operation(out, x->first, true);
    else
        print_operand(out, "", x->first);
    if (x->kind == EXPR_BINARY) {
        fprintf(out, " %s", operator_text(x->symbol));
        print_operand(out, " ", x->second);
    } else if (x->kind == EXPR_CONDITIONAL) {
        print_operand(out, " ? ", x->second);
        print_operand(out, " : ", x->third);
    }
}

static void print_bound(FILE *out, const char *before, const struct expression *x)
{
    fputs(before, out);
    if (x && counts_from_end(x))
        print_operation(out, x, true);
    else
        print_operand(out, "", x);
}

static void print_index(FILE *out, const struct expression *x)
{
    print_operand(out, "", x->first);
    fputc('[', out);
    for (const struct expression *item = x->items.first; item; item = item->next) {
        fputs(item == x->items.first ? "" : ", ", out);
        if (item->kind == EXPR_SLICE || (item->kind != EXPR_UNARY && !counts_from_end(item)))
            print_expression(out, item);
        else
            print_bound(out, "", item);
    }
    fputc(']', out);
}

/* Uses the largest unit in which the number is at least 1 and reads back exactly. */
static void print_duration(FILE *out, double picoseconds)
{
    static const char *const units[] = {"s", "ms", "us", "ns"};
    for (int digits = 15; digits <= 17; digits++)
        for (size_t i = 0; i < COUNT_OF(units); i++) {
            char text[32];
            double scale = duration_unit(units[i]);
            snprintf(text, sizeof text, "%.*g", digits, picoseconds / scale);
            bool is_smallest = i + 1 == COUNT_OF(units);
            bool is_exact = strtod(text, NULL) * scale == picoseconds;
            if ((is_exact && (picoseconds >= scale || is_smallest)) ||
                (is_smallest && digits == 17)) {
                fprintf(out, "%s%s", text, units[i]);
                return;
            }
        }
}

/* A string's text, without the quotes. */
static void print_string_part(FILE *out, const struct expression *x)
{
    if (x->kind == EXPR_STRING) {
        for (const char *c = x->string; *c; c++)
            fprintf(out, "%s%c", strchr("\\\"{}", *c) ? "\\" : "", *c);
    } else if (x->kind == EXPR_FIELD) {
        print_after(out, "{", x->first);
        if (x->integer)
            fprintf(out, ":0%" PRId64, x->integer);
        fputc('}', out);
    } else {
        for (const struct expression *part = x->items.first; part; part = part->next)
            print_string_part(out, part);
    }
}

/* Also a C++ type, which has only a name and a template's arguments. */
static void print_call(FILE *out, const struct expression *x)
{
    if (x->qualifier)
        fprintf(out, "%s.", text_of(*x->qualifier));
    fputs(text_of(x->word), out);
    if (x->first) {
        fputc('<', out);
        for (const struct expression *item = x->first->items.first; item; item = item->next)
            print_operand(out, item == x->first->items.first ? "" : ", ", item);
        fputc('>', out);
    }
    if (x->second)
        print_list(out, "<<<", x->second->items, ">>>");
    if (x->kind != EXPR_CXX_TYPE)
        print_list(out, "(", x->items, ")");
}

static void print_expression(FILE *out, const struct expression *x)
{
    switch (x->kind) {
    case EXPR_INTEGER:
        fprintf(out, "%" PRId64, x->integer);
        break;
    case EXPR_REAL:
        fputs(real_text(x->real).text, out);
        break;
    case EXPR_DURATION:
        print_duration(out, x->real);
        break;
    case EXPR_STRING:
    case EXPR_TEMPLATE:
    case EXPR_FIELD:
        fputc('"', out);
        print_string_part(out, x);
        fputc('"', out);
        break;
    case EXPR_NAME:
        fputs(text_of(x->word), out);
        break;
    case EXPR_UNARY:
    case EXPR_BINARY:
    case EXPR_CONDITIONAL:
        print_operation(out, x, false);
        break;
    case EXPR_CALL:
    case EXPR_LAUNCH:
    case EXPR_CXX_TYPE:
        print_call(out, x);
        break;
    case EXPR_GROUP:
        if (x->is_bracketed)
            print_list(out, "(", x->items, x->items.count == 1 ? ",)" : ")");
        else
            print_list(out, "{", x->items, "}");
        break;
    case EXPR_ATTRIBUTE:
    case EXPR_METHOD:
        print_after(out, "(", x->first);
        fprintf(out, ").%s", text_of(x->word));
        if (x->kind == EXPR_METHOD)
            print_list(out, "(", x->items, ")");
        break;
    case EXPR_MARKED:
        fputs(text_of(x->word), out);
        print_after(out, " ", x->first);
        break;
    case EXPR_NAMED:
        fputs(text_of(x->word), out);
        print_after(out, " = ", x->first);
        break;
    case EXPR_INDEX:
        print_index(out, x);
        break;
    case EXPR_SLICE:
        print_bound(out, "", x->first);
        print_bound(out, ":", x->second);
        print_operand(out, x->third ? ":" : "", x->third);
        break;
    case EXPR_ELLIPSIS:
        fputs("...", out);
        break;
    case EXPR_LIST:
        print_list(out, "[", x->items, "]");
        break;
    }
}

static void print_shape(FILE *out, const struct shape_syntax *shape)
{
    if (shape->kind == SHAPE_LISTED)
        print_list(out, "[", shape->extents, "]");
    else if (shape->kind == SHAPE_ANY)
        fputs("[...]", out);
    else if (shape->kind == SHAPE_LIKE)
        fprintf(out, "[like %s]", text_of(shape->like));
}

static void print_parameter(FILE *out, const struct parameter_syntax *p)
{
    if (p->is_filler)
        return;
    fputs(p->optional ? "optional " : "", out);
    if (p->mode.name)
        fprintf(out, "%s ", text_of(p->mode));
    if (p->name.name)
        fprintf(out, "%s %s", text_of(p->type), text_of(p->name));
    print_shape(out, &p->shape);
    print_after(out, p->name.name ? " = " : "", p->value);
}

/* Prints the parameters from `p` on that lie within a struct, or all of them if that is NULL.
 * Returns the first one that it did not print. */
static const struct parameter_syntax *print_members(FILE *out, const struct parameter_syntax *p,
                                                    const struct parameter_syntax *within)
{
    for (const char *comma = ""; p; comma = ", ") {
        const struct parameter_syntax *member = p;
        while (member && member->within != within)
            member = member->within;
        if (!member)
            break;
        fputs(comma, out);
        if (member == p) {
            print_parameter(out, p);
            p = p->next;
        } else {
            fprintf(out, "struct %s { ", text_of(member->name));
            p = print_members(out, p, member);
            fputs(" }", out);
        }
    }
    return p;
}

/* The heading of a kernel, a function, a def or an op. */
static void print_heading(FILE *out, const char *keyword, const struct statement *s)
{
    fprintf(out, "%s ", keyword);
    if (s->qualifier.name)
        fprintf(out, "%s.", text_of(s->qualifier));
    fputs(text_of(s->name), out);
    for (const struct type_parameter *t = s->type_parameters.first; t; t = t->next) {
        fprintf(out, "%s%s", t == s->type_parameters.first ? "<" : ", ", text_of(t->name));
        for (const struct expression *x = t->choices.first; x; x = x->next)
            print_after(out, x == t->choices.first ? ": " : " | ", x);
        fputs(t->next ? "" : ">", out);
    }
    fputc('(', out);
    print_members(out, s->parameters.first, NULL);
    fputc(')', out);
}

static void print_clause(FILE *out, const struct clause *c)
{
    const struct expression *value = c->values.first;
    fputs(text_of(c->keyword), out);
    if (c->label.name) {
        bool is_string = value->kind == EXPR_STRING || value->kind == EXPR_TEMPLATE;
        bool needs_equals = !is_string && !is_word(c->keyword, "align");
        fprintf(out, " %s%s", text_of(c->label), needs_equals ? " =" : "");
    }
    print_list(out, value ? " " : "", c->values, "");
}

static void print_clauses(FILE *out, struct clause_list clauses, int indent)
{
    if (!clauses.first) {
        fputc(';', out);
        return;
    }
    fputs(" {\n", out);
    for (const struct clause *c = clauses.first; c; c = c->next) {
        fprintf(out, "%*s", indent + 4, "");
        print_clause(out, c);
        fputs(";\n", out);
    }
    fprintf(out, "%*s}", indent, "");
}

static void print_place(FILE *out, const struct place_syntax *place)
{
    fprintf(out, "on %s", text_of(place->kind));
    print_after(out, " ", place->number);
}

static void print_range(FILE *out, const struct expression *from, const struct expression *to)
{
    print_operand(out, " in ", from);
    print_operand(out, "..", to);
}

static void print_tensor(FILE *out, const struct statement *s)
{
    fprintf(out, "%s %s %s", text_of(s->qualifier), text_of(s->type), text_of(s->name));
    print_shape(out, &s->shape);
    if (s->place.kind.name) {
        fputc(' ', out);
        print_place(out, &s->place);
    }
    if (s->targets.first)
        print_range(out, s->targets.first, s->targets.last);
    print_after(out, " = ", s->value);
}

static void print_assignment(FILE *out, const struct statement *s)
{
    bool has_several = s->targets.count > 1;
    print_list(out, has_several ? "(" : "", s->targets, has_several ? ")" : "");
    if (s->updates)
        fprintf(out, " %s= ", operator_text(s->value->symbol));
    else if (s->targets.first)
        fputs(" = ", out);
    print_expression(out, s->updates ? s->value->second : s->value);
}

static void print_statement(FILE *out, const struct statement *s, int indent);

static void print_statements(FILE *out, struct statement_list list, int indent)
{
    for (const struct statement *s = list.first; s; s = s->next) {
        fprintf(out, "%*s", indent, "");
        print_statement(out, s, indent);
        fputc('\n', out);
    }
}

static void print_block(FILE *out, struct statement_list list, int indent)
{
    fputs(" {\n", out);
    print_statements(out, list, indent + 4);
    fprintf(out, "%*s}", indent, "");
}

static void print_if(FILE *out, const struct statement *s, int indent)
{
    print_after(out, "if ", s->value);
    print_block(out, s->body, indent);
    if (s->otherwise.count == 1 && s->otherwise.first->kind == STATEMENT_IF) {
        fputs(" else ", out);
        print_if(out, s->otherwise.first, indent);
    } else if (s->otherwise.first) {
        fputs(" else", out);
        print_block(out, s->otherwise, indent);
    }
}

/* Prints the front of a statement that has only a keyword, a name and expressions. */
static void print_plain_front(FILE *out, const struct statement *s)
{
    static const char *const keywords[] = {
        [STATEMENT_IMPORT] = "import", [STATEMENT_PARAM] = "param",     [STATEMENT_LET] = "let",
        [STATEMENT_VIEW] = "view",     [STATEMENT_LIBRARY] = "library", [STATEMENT_ENTRY] = "entry",
        [STATEMENT_FOR] = "for",       [STATEMENT_REPEAT] = "repeat",   [STATEMENT_WHILE] = "while",
        [STATEMENT_CHECK] = "check",   [STATEMENT_SWAP] = "swap",       [STATEMENT_TOKEN] = "token",
        [STATEMENT_BREAK] = "break",   [STATEMENT_MATH] = "math"};
    fputs(keywords[s->kind], out);
    if (s->name.name)
        fprintf(out, " %s", text_of(s->name));
    if (s->kind == STATEMENT_FOR || (s->kind == STATEMENT_REPEAT && s->name.name)) {
        print_range(out, s->value, s->limit);
        print_after(out, " by ", s->step);
        fputs(s->backwards ? " backwards" : "", out);
        return;
    }
    print_after(out, s->name.name ? " = " : " ", s->value);
    if (s->qualifier.name)
        fprintf(out, " %s", text_of(s->qualifier));
    print_after(out, s->kind == STATEMENT_CHECK || s->kind == STATEMENT_SWAP ? ", " : " ",
                s->limit);
}

static void print_statement(FILE *out, const struct statement *s, int indent)
{
    switch (s->kind) {
    case STATEMENT_IF:
        print_if(out, s, indent);
        return;
    case STATEMENT_LIBRARY:
        print_plain_front(out, s);
        print_clauses(out, s->clauses, indent);
        return;
    case STATEMENT_KERNEL:
        print_heading(out, text_of(s->type), s);
        print_clauses(out, s->clauses, indent);
        return;
    case STATEMENT_DEF:
        print_heading(out, "def", s);
        print_block(out, s->body, indent);
        return;
    case STATEMENT_ON:
        print_place(out, &s->place);
        print_block(out, s->body, indent);
        return;
    case STATEMENT_ENTRY:
    case STATEMENT_FOR:
    case STATEMENT_REPEAT:
    case STATEMENT_WHILE:
        print_plain_front(out, s);
        print_block(out, s->body, indent);
        return;
    case STATEMENT_OP:
        print_heading(out, "op", s);
        for (const struct clause *c = s->clauses.first; c; c = c->next) {
            fputc(' ', out);
            print_clause(out, c);
        }
        break;
    case STATEMENT_TENSOR:
        print_tensor(out, s);
        break;
    case STATEMENT_ASSIGN:
        print_assignment(out, s);
        break;
    default:
        print_plain_front(out, s);
    }
    fputc(';', out);
}

void print_syntax(const struct syntax *syntax, FILE *out)
{
    print_statements(out, syntax->root, 0);
}
