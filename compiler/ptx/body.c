/* Decodes a body in three sweeps: declarations, since a label may be used before it; then
 * instructions; then basic blocks. */
#include "compiler/ptx/body.h"

#include <ctype.h>

#include "compiler/base/hash.h"

enum { DEEPEST_SCOPE = 64, WARP_SIZE = 32 };

/* What a name means in one scope. A range such as %r<9> has its own table, and no symbol. */
struct binding {
    uint32_t symbol;
    const struct gk_ptx_statement *declaration;
    uint64_t range;
    UT_hash_handle hh;
};

struct scope {
    uint32_t parent, depth;
    struct binding *names, *ranges;
};

struct decoder {
    struct pool *pool;
    const struct ptx_module *module;
    struct ptx_body *body;
    VECTOR(struct scope) scopes;
    struct binding *outside;
    uint32_t scope;
    const struct gk_ptx_statement *statement;
    struct gk_ptx_span token;
    bool has_failed;
};

enum ptx_space parse_ptx_space(struct gk_ptx_span token)
{
    static const char *const names[] = {"", ".global", ".const", ".shared", ".local", ".param"};
    for (enum ptx_space space = PTX_GLOBAL; space <= PTX_PARAM; space++)
        if (gk_ptx_is(token, names[space]))
            return space;
    return PTX_GENERIC;
}

static void add_binding(struct decoder *d, struct binding **table, struct gk_ptx_span name,
                        struct binding value)
{
    struct binding *binding = POOL_INIT(d->pool, struct binding, value);
    HASH_ADD_KEYPTR(hh, *table, name.at, name.length, binding);
}

static struct binding *find_binding(struct binding *table, struct gk_ptx_span name)
{
    struct binding *binding;
    HASH_FIND(hh, table, name.at, name.length, binding);
    return binding;
}

static uint32_t add_symbol(struct decoder *d, struct ptx_symbol symbol)
{
    uint32_t index = (uint32_t)d->body->symbols.count;
    add_binding(d, symbol.scope == NONE ? &d->outside : &d->scopes.items[symbol.scope].names,
                symbol.name,
                (struct binding){index, symbol.scope == NONE ? NULL : symbol.variable.declaration,
                                 .range = 0});
    POOL_PUSH(d->pool, d->body->symbols, symbol);
    return index;
}

static uint32_t add_variable(struct decoder *d, struct ptx_variable v, uint32_t scope)
{
    return add_symbol(d,
                      (struct ptx_symbol){gk_ptx_is(v.space, ".reg") ? PTX_REGISTER : PTX_VARIABLE,
                                          v.name, scope, parse_ptx_space(v.space), .variable = v});
}

/* One directive may declare several names. */
static void declare_variables(struct decoder *d, const struct gk_ptx_statement *s)
{
    struct ptx_variable v = parse_ptx_variable(s);
    EACH_PTX_TOKEN(t, s->text) {
        if (*t.at == '=')
            break;
        if (!gk_ptx_is_name(t))
            continue;
        struct gk_ptx_span next = gk_ptx_next(t);
        v.name = t;
        if (*next.at == '<')
            add_binding(d, &d->scopes.items[d->scope].ranges, t,
                        (struct binding){NONE, s, .range = strtoull(next.at + 1, NULL, 0)});
        else
            add_variable(d, v, d->scope);
    }
}

static void read_declarations(struct decoder *d)
{
    const struct ptx_function *f = d->body->function;
    uint32_t instructions = 0;
    POOL_PUSH(d->pool, d->scopes, (struct scope){.parent = NONE});
    EACH(v, f->parameters)
        add_variable(d, *v, 0);
    EACH(v, f->results)
        add_variable(d, *v, 0);
    for (size_t i = 1; i + 1 < f->body.count && !d->has_failed; i++) {
        const struct gk_ptx_statement *s = &f->body.items[i];
        if (gk_ptx_is(s->opcode, "{")) {
            uint32_t depth = d->scopes.items[d->scope].depth + 1;
            POOL_PUSH(d->pool, d->scopes, (struct scope){d->scope, .depth = depth});
            d->scope = (uint32_t)d->scopes.count - 1;
            d->has_failed = depth > DEEPEST_SCOPE;
        } else if (gk_ptx_is(s->opcode, "}")) {
            d->scope = d->scopes.items[d->scope].parent;
            d->has_failed = d->scope == NONE;
        } else if (s->kind == GK_PTX_LABEL) {
            add_symbol(
                d, (struct ptx_symbol){PTX_LABEL, s->name, d->scope, .instruction = instructions});
        } else if (s->kind == GK_PTX_INSTRUCTION) {
            instructions++;
        } else if (gk_ptx_is(s->opcode, ".reg") || parse_ptx_space(s->opcode) != PTX_GENERIC) {
            declare_variables(d, s);
        }
    }
    POOL_RESERVE(d->pool, d->body->instructions, instructions);
}

static bool is_visible(const struct decoder *d, const struct binding *binding)
{
    return binding && (!binding->declaration || binding->declaration < d->statement);
}

static uint32_t find_in_ranges(struct decoder *d, uint32_t scope, struct gk_ptx_span name)
{
    /* The range's own name may end with a digit too. */
    for (struct gk_ptx_span stem = name; stem.length > 1 && name.length - stem.length < 10 &&
                                         isdigit((unsigned char)stem.at[--stem.length]);) {
        const struct binding *range = find_binding(d->scopes.items[scope].ranges, stem);
        if (is_visible(d, range) && strtoull(stem.at + stem.length, NULL, 10) < range->range) {
            struct ptx_variable v = parse_ptx_variable(range->declaration);
            v.name = name;
            return add_variable(d, v, scope);
        }
    }
    return NONE;
}

static uint32_t resolve(struct decoder *d, struct gk_ptx_span name)
{
    const struct binding *binding;
    for (uint32_t scope = d->scope; scope != NONE; scope = d->scopes.items[scope].parent) {
        if (is_visible(d, binding = find_binding(d->scopes.items[scope].names, name)))
            return binding->symbol;
        uint32_t symbol = find_in_ranges(d, scope, name);
        if (symbol != NONE)
            return symbol;
    }
    if ((binding = find_binding(d->outside, name)))
        return binding->symbol;
    const struct ptx_variable *v = find_ptx_variable(d->module, name);
    return v ? add_variable(d, *v, NONE)
             : add_symbol(d, (struct ptx_symbol){
                                 *name.at == '%' ? PTX_SPECIAL_REGISTER : PTX_EXTERNAL, name, NONE,
                                 .function = find_ptx_function(d->module, name)});
}

static struct gk_ptx_span advance(struct decoder *d)
{
    struct gk_ptx_span t = d->token;
    d->token = gk_ptx_next(t);
    return t;
}

static bool skip(struct decoder *d, char c)
{
    return *d->token.at == c && advance(d).length;
}

static uint64_t float_bits(double real, struct ptx_type type)
{
    float narrow = (float)real;
    uint32_t narrow_bits;
    uint64_t bits;
    memcpy(&narrow_bits, &narrow, sizeof narrow);
    memcpy(&bits, &real, sizeof real);
    return type.bits == 32 ? narrow_bits : bits;
}

static uint64_t read_number(struct decoder *d, struct ptx_type type, bool is_negative)
{
    const char *at = d->token.at;
    char *end, letter = at[0] == '0' ? (char)tolower((unsigned char)at[1]) : '\0';
    uint64_t number = letter == 'f' || letter == 'd' ? strtoull(at + 2, &end, 16)
                      : letter == 'b'                ? strtoull(at + 2, &end, 2)
                                                     : strtoull(at, &end, 0);
    if (*end == '.' || *end == 'e' || *end == 'E')
        number = float_bits((is_negative ? -1 : 1) * strtod(at, &end), type);
    else if (is_negative)
        number = letter == 'f' ? number ^ 1u << 31 : letter == 'd' ? number ^ 1ull << 63 : -number;
    do
        advance(d);
    while (d->token.length && d->token.at < end);
    return number;
}

/* Reads a sum of numbers and at most one symbol. */
static struct ptx_operand read_value(struct decoder *d, struct ptx_type type)
{
    struct ptx_operand o = {PTX_VALUE, NONE, .text = {d->token.at, 0}};
    bool is_negative = false;
    for (int depth = 0; d->token.length && *d->token.at != ';';) {
        struct gk_ptx_span t = d->token;
        if (depth == 0 && strchr(",|)]}", *t.at))
            break;
        if (isdigit((unsigned char)*t.at)) {
            o.number += read_number(d, type, is_negative);
            is_negative = false;
            continue;
        }
        advance(d);
        if (gk_ptx_is(t, "WARP_SZ")) {
            o.number += is_negative ? -WARP_SIZE : WARP_SIZE;
        } else if (gk_ptx_is_name(t) && !gk_ptx_is(t, "_") && !gk_ptx_is(t, "generic")) {
            d->has_failed |= o.symbol != NONE;
            o.symbol = resolve(d, o.name = t);
            o.is_negated = is_negative;
            is_negative = false;
        } else if (*t.at == '.' && o.symbol != NONE) {
            o.component = t.at[1];
        } else if (*t.at == '-' || *t.at == '!') {
            is_negative = !is_negative;
            o.is_opaque |= *t.at == '!' && !gk_ptx_is_name(d->token);
        } else if (*t.at != '+' && *t.at != '_') {
            depth += (*t.at == '(' || *t.at == '[') - (*t.at == ')' || *t.at == ']');
            o.is_opaque = true;
        }
    }
    return o;
}

/* `closer` ends the operand that holds this one, or is 0. */
static struct ptx_operand read_operand(struct decoder *d, const struct ptx_instruction *i,
                                       char closer)
{
    const char *start = d->token.at;
    struct ptx_operand o = {PTX_VECTOR, .symbol = NONE};
    char own = '\0';
    if (!closer && skip(d, '[')) {
        o = read_value(d, i->source_type);
        o.kind = PTX_ADDRESS;
        own = ']';
        skip(d, ',');
    } else if (!closer && i->opcode == PTX_CALL && skip(d, '(')) {
        o.kind = PTX_LIST;
        own = ')';
    } else if (closer != '}' && skip(d, '{')) {
        own = '}';
    } else {
        o = read_value(d, i->source_type);
    }
    if (own && !skip(d, own)) {
        do {
            struct ptx_operand element = read_operand(d, i, own);
            POOL_PUSH(d->pool, o.elements, element);
        } while (skip(d, ','));
        d->has_failed |= !skip(d, own);
    }
    if (!closer && skip(d, '|')) {
        struct ptx_operand second = read_value(d, i->source_type), first = o;
        if (o.kind != PTX_VECTOR) {
            o = (struct ptx_operand){PTX_PAIR, .symbol = NONE};
            POOL_PUSH(d->pool, o.elements, first);
        }
        POOL_PUSH(d->pool, o.elements, second);
    }
    o.text = (struct gk_ptx_span){start, (size_t)(d->token.at - start)};
    while (o.text.length > 0 && isspace((unsigned char)start[o.text.length - 1]))
        o.text.length--;
    return o;
}

static const struct opcode {
    const char *text;
    enum ptx_family family;
} opcodes[] = {
#define ROW(name, text, family) {text, PTX_##family},
    PTX_OPCODES(ROW)
#undef ROW
};

static int compare_opcode(const void *key, const void *row)
{
    const struct gk_ptx_span *t = key;
    const char *text = ((const struct opcode *)row)->text;
    int order = strncmp(t->at, text, t->length);
    return order ? order : -(text[t->length] != '\0');
}

static void read_modifiers(struct decoder *d, struct ptx_instruction *i)
{
    while (*d->token.at == '.') {
        struct gk_ptx_span t = advance(d);
        struct ptx_type type = parse_ptx_type(t);
        enum ptx_space space = parse_ptx_space(t);
        if (type.kind) {
            i->type = i->type.kind ? i->type : type;
            i->source_type = type;
        } else if (space != PTX_GENERIC) {
            i->space = i->space != PTX_GENERIC ? i->space : space;
            i->source_space = space;
        } else if (GK_PTX_IS_ANY(t, ".v2", ".v4", ".v8")) {
            i->vector_length = (uint32_t)(t.at[2] - '0');
        }
        while (strncmp(d->token.at, "::", 2) == 0) {
            struct gk_ptx_span part = gk_ptx_token(d->token.at + 2);
            d->token = gk_ptx_next(part);
            t.length = (size_t)(part.at - t.at) + part.length;
        }
        POOL_PUSH(d->pool, i->modifiers, t);
    }
}

static bool has_result(const struct ptx_instruction *i)
{
    if (i->operands.count == 0 || i->operands.items[0].kind == PTX_ADDRESS)
        return false;
    switch (i->opcode) {
    case PTX_BAR:
    case PTX_BARRIER:
        return has_modifier(i, ".red");
    case PTX_CALL:
        return i->operands.items[0].kind == PTX_LIST;
    case PTX_MBARRIER:
    case PTX_STACKSAVE:
        return true;
    default:
        return i->family != PTX_SYNCHRONISES && i->family != PTX_BRANCHES &&
               (i->operands.items[0].symbol != NONE || i->operands.items[0].elements.count > 0);
    }
}

static void read_instruction(struct decoder *d, const struct gk_ptx_statement *s)
{
    const struct opcode *row =
        bsearch(&s->opcode, opcodes, COUNT_OF(opcodes), sizeof *opcodes, compare_opcode);
    struct ptx_instruction i = {row ? (enum ptx_opcode)(row - opcodes) : PTX_UNKNOWN_OPCODE,
                                row ? row->family : PTX_IS_UNKNOWN, .vector_length = 1,
                                .guard = {PTX_VALUE, NONE, .text = s->guard}, .statement = s};
    d->statement = s;
    if (s->guard.length) {
        i.guard.is_negated = *s->guard.at == '!';
        i.guard.name = gk_ptx_token(s->guard.at + i.guard.is_negated);
        i.guard.symbol = resolve(d, i.guard.name);
    }
    d->token = gk_ptx_next(s->opcode);
    read_modifiers(d, &i);
    /* A pool does not reuse what a growing list leaves behind. */
    struct ptx_operand operands[16];
    size_t count = 0;
    if (*d->token.at != ';')
        do
            operands[count++] = read_operand(d, &i, '\0');
        while (count < COUNT_OF(operands) && skip(d, ','));
    i.operands = (ptx_operand_list){POOL_ARRAY(d->pool, struct ptx_operand, count), count, count};
    memcpy(i.operands.items, operands, count * sizeof *operands);
    i.has_result = has_result(&i);
    d->has_failed |= *d->token.at != ';';
    if (i.opcode == PTX_CALL || i.opcode == PTX_BRA) {
        size_t target = i.has_result;
        d->has_failed |=
            count <= target || operands[target].symbol == NONE ||
            (i.opcode == PTX_BRA && d->body->symbols.items[operands[0].symbol].kind != PTX_LABEL);
    }
    POOL_PUSH(d->pool, d->body->instructions, i);
}

/* The labels that each list of `.branchtargets` names, by the symbol of the list's own label. */
struct jump_table {
    uint32_t symbol;
    index_list labels;
    UT_hash_handle hh;
};

static void read_jump_table(struct decoder *d, const struct gk_ptx_statement *s,
                            struct jump_table **tables)
{
    d->statement = s;
    struct jump_table *table =
        POOL_INIT(d->pool, struct jump_table, {.symbol = resolve(d, s[-1].name)});
    EACH_PTX_TOKEN(t, s->text)
        if (gk_ptx_is_name(t)) {
            uint32_t label = resolve(d, t);
            d->has_failed |= d->body->symbols.items[label].kind != PTX_LABEL;
            POOL_PUSH(d->pool, table->labels, label);
        }
    HASH_ADD(hh, *tables, symbol, sizeof table->symbol, table);
}

static void read_instructions(struct decoder *d, struct jump_table **tables)
{
    const ptx_statement_list *statements = &d->body->function->body;
    uint32_t scopes = 0;
    for (size_t i = 1; i + 1 < statements->count && !d->has_failed; i++) {
        const struct gk_ptx_statement *s = &statements->items[i];
        if (gk_ptx_is(s->opcode, "{"))
            d->scope = ++scopes;
        else if (gk_ptx_is(s->opcode, "}"))
            d->scope = d->scopes.items[d->scope].parent;
        else if (s->kind == GK_PTX_INSTRUCTION)
            read_instruction(d, s);
        else if (gk_ptx_is(s->opcode, ".branchtargets") && s[-1].kind == GK_PTX_LABEL)
            read_jump_table(d, s, tables);
    }
}

static bool ends_block(const struct ptx_instruction *i)
{
    return i->family == PTX_BRANCHES && i->opcode != PTX_CALL;
}

/* Running off the end of the body is a return, so it has no edge. */
static void add_edge(struct decoder *d, struct ptx_block *from, uint32_t instruction)
{
    if (instruction < d->body->instructions.count)
        POOL_PUSH(d->pool, from->successors, d->body->instructions.items[instruction].block);
}

static void find_blocks(struct decoder *d, struct jump_table *tables)
{
    struct ptx_body *body = d->body;
    bool *is_labelled = POOL_ARRAY(d->pool, bool, body->instructions.count + 1);
    EACH(symbol, body->symbols)
        is_labelled[symbol->instruction] = true;
    for (uint32_t i = 0; i < body->instructions.count; i++) {
        if (i == 0 || is_labelled[i] || ends_block(&body->instructions.items[i - 1]))
            POOL_PUSH(d->pool, body->blocks, (struct ptx_block){.instructions = {i, 0}});
        body->instructions.items[i].block = (uint32_t)body->blocks.count - 1;
        body->blocks.items[body->blocks.count - 1].instructions.count++;
    }
    EACH(block, body->blocks) {
        uint32_t next = block->instructions.first + block->instructions.count;
        const struct ptx_instruction *last = &body->instructions.items[next - 1];
        struct jump_table *table = NULL;
        if (last->opcode == PTX_BRA)
            add_edge(d, block, body->symbols.items[last->operands.items[0].symbol].instruction);
        if (last->opcode == PTX_BRX && last->operands.count == 2)
            HASH_FIND(hh, tables, &last->operands.items[1].symbol, sizeof(uint32_t), table);
        d->has_failed |= last->opcode == PTX_BRX && !table;
        for (size_t i = 0; table && i < table->labels.count; i++)
            add_edge(d, block, body->symbols.items[table->labels.items[i]].instruction);
        if (!ends_block(last) || last->guard.symbol != NONE)
            add_edge(d, block, next);
    }
}

const struct ptx_body *decode_ptx_body(struct pool *pool, const struct ptx_module *m,
                                       const struct ptx_function *f)
{
    struct decoder d = {pool, m, .body = POOL_INIT(pool, struct ptx_body, {.function = f})};
    struct jump_table *tables = NULL;
    read_declarations(&d);
    read_instructions(&d, &tables);
    if (!d.has_failed)
        find_blocks(&d, tables);
    EACH(scope, d.scopes) {
        HASH_CLEAR(hh, scope->names);
        HASH_CLEAR(hh, scope->ranges);
    }
    HASH_CLEAR(hh, d.outside);
    HASH_CLEAR(hh, tables);
    return d.has_failed ? NULL : d.body;
}

struct ptx_call ptx_call_of(const struct ptx_body *body, const struct ptx_instruction *call)
{
    const struct ptx_operand *callee = &call->operands.items[call->has_result];
    struct ptx_call parts = {.callee = &body->symbols.items[callee->symbol]};
    if (call->has_result)
        parts.results = call->operands.items[0].elements;
    if (call->operands.count > 1u + call->has_result)
        parts.arguments = callee[1].elements;
    return parts;
}
