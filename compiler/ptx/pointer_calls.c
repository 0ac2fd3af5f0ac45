/* Follows pointers into calls. Each call gets a frame of its own, as if it were inlined, so that a
 * helper that is given an input here and an output there does not mix them up. */
#include "compiler/ptx/pointer_flow.h"

/* Past these, a function's further callers share one frame. */
enum { DEEPEST_CALL = 32, MOST_INSTRUCTIONS = 200000 };

struct known_function {
    const struct ptx_function *function;
    const struct ptx_body *body; /* NULL until it is called */
    struct frame *shared;
    bool is_address_taken;
    UT_hash_handle hh;
};

static struct known_function *know(struct pointer_flow *flow, const struct ptx_function *function)
{
    struct known_function *known;
    HASH_FIND_PTR(flow->functions, &function, known);
    if (!known) {
        known = POOL_INIT(flow->pool, struct known_function, {.function = function});
        HASH_ADD_PTR(flow->functions, function, known);
    }
    return known;
}

static uint32_t origin_of_symbol(struct pointer_flow *flow, const struct ptx_symbol *symbol)
{
    if (symbol->kind == PTX_EXTERNAL)
        return symbol->function ? NONE : origin_of_global(flow, symbol->name);
    if (symbol->kind != PTX_VARIABLE)
        return NONE;
    if (symbol->space == PTX_SHARED && symbol->variable.bytes == 0)
        return DYNAMIC_SHARED;
    if (symbol->scope == NONE || symbol->space == PTX_GLOBAL || symbol->space == PTX_CONST)
        return origin_of_global(flow, symbol->name);
    if (symbol->space != PTX_SHARED)
        return add_origin(flow, (struct origin){FROM_PRIVATE, .space = symbol->space});
    /* All calls of a function see the same shared memory. */
    uint32_t origin = origin_of_global(flow, symbol->name);
    flow->origins.items[origin]->kind = FROM_PRIVATE;
    flow->origins.items[origin]->space = PTX_SHARED;
    return origin;
}

static struct frame *new_frame(struct pointer_flow *flow, struct known_function *known,
                               struct frame *caller)
{
    if (!known->body)
        known->body = decode_ptx_body(flow->pool, flow->module, known->function);
    const struct ptx_body *body = known->body;
    if (!body) {
        flow->has_failed = true;
        return NULL;
    }
    struct frame *f =
        POOL_INIT(flow->pool, struct frame,
                  {body, caller, caller ? caller->depth + 1 : 0,
                   POOL_ARRAY(flow->pool, struct cell, body->symbols.count),
                   POOL_ARRAY(flow->pool, uint32_t, body->symbols.count),
                   .callees = POOL_ARRAY(flow->pool, struct frame *, body->instructions.count)});
    flow->instructions += body->instructions.count + body->symbols.count;
    for (size_t i = 0; i < body->symbols.count; i++)
        f->origins[i] = origin_of_symbol(flow, &body->symbols.items[i]);
    return f;
}

struct frame *shared_frame(struct pointer_flow *flow, const struct ptx_function *function)
{
    struct known_function *known = know(flow, function);
    if (!known->shared && (known->shared = new_frame(flow, known, NULL))) {
        POOL_PUSH(flow->pool, flow->roots, known->shared);
        flow->has_changed = true;
    }
    return known->shared;
}

static struct frame *frame_of_call(struct pointer_flow *flow, struct frame *caller,
                                   struct known_function *known)
{
    bool has_room = caller->depth < DEEPEST_CALL && flow->instructions < MOST_INSTRUCTIONS;
    for (struct frame *f = caller; f; f = f->caller)
        if (f->body->function == known->function)
            return f;
    return has_room ? new_frame(flow, known, caller) : shared_frame(flow, known->function);
}

/* An argument or a result is a register, a number or a `.param` variable. */
static bool is_in_memory(const struct frame *f, const struct ptx_operand *o)
{
    return o->symbol != NONE && f->body->symbols.items[o->symbol].space == PTX_PARAM;
}

static void read_passed(struct pointer_flow *flow, const struct frame *f,
                        const struct ptx_operand *o, struct provenance *v)
{
    struct provenance address;
    read_operand(flow, f, o, is_in_memory(f, o) ? &address : v);
    if (is_in_memory(f, o)) {
        uint64_t bytes = f->body->symbols.items[o->symbol].variable.bytes;
        load_from(flow, &address, 0, bytes <= sizeof(uint64_t) ? (unsigned)bytes : 0, v);
    }
}

static void write_passed(struct pointer_flow *flow, struct frame *f, const struct ptx_operand *o,
                         const struct provenance *v)
{
    struct provenance address;
    if (is_in_memory(f, o)) {
        uint64_t bytes = f->body->symbols.items[o->symbol].variable.bytes;
        read_operand(flow, f, o, &address);
        store_to(flow, &address, 0, bytes <= sizeof(uint64_t) ? (unsigned)bytes : 0, v);
    } else {
        write_operand(flow, f, o, v);
    }
}

static void pass(struct pointer_flow *flow, struct frame *to, const struct ptx_operand *target,
                 const struct frame *from, const struct ptx_operand *source)
{
    struct provenance v;
    if (is_in_memory(to, target) && is_in_memory(from, source)) {
        copy_private(flow, to->origins[target->symbol], from->origins[source->symbol],
                     from->body->symbols.items[source->symbol].variable.bytes);
    } else {
        read_passed(flow, from, source, &v);
        write_passed(flow, to, target, &v);
    }
}

static bool fits(const struct ptx_call *call, const struct ptx_function *function)
{
    return call->arguments.count == function->parameters.count &&
           call->results.count <= function->results.count;
}

/* A frame that is shared, or is being followed already, has its turn elsewhere. */
static void enter(struct pointer_flow *flow, struct frame *f, const struct ptx_call *call,
                  struct frame *callee, bool is_followed_here)
{
    struct ptx_operand formal = {PTX_VALUE, .symbol = 0};
    if (!callee->is_doubtful && (flow->is_in_doubtful_frame || call->callee->kind == PTX_REGISTER))
        callee->is_doubtful = flow->has_changed = true;
    EACH(argument, call->arguments) {
        pass(flow, callee, &formal, f, argument);
        formal.symbol++;
    }
    if (is_followed_here)
        follow_frame(flow, callee);
    EACH(result, call->results) {
        pass(flow, f, result, callee, &formal);
        formal.symbol++;
    }
}

static void read_through(struct pointer_flow *flow, struct provenance *address)
{
    uint32_t count = 0;
    EACH_TERM(t, address)
    if (flow->origins.items[t->origin]->kind != FROM_MEMORY || (t->coefficients & TIMES_ONE))
        address->terms[count++] = *t;
    address->count = count;
    scramble(address, NULL);
    note_access(flow, address, IS_LOADED, 0);
}

/* printf reads its format, and any argument may be a string. */
static void follow_print(struct pointer_flow *flow, struct frame *f, const struct ptx_call *call)
{
    struct provenance address, v;
    *(gk_ptx_is(call->callee->name, "vprintf") ? &flow->found.prints : &flow->found.asserts) = true;
    EACH(argument, call->arguments) {
        read_passed(flow, f, argument, &address);
        EACH_TERM(t, &address)
        if (flow->origins.items[t->origin]->kind == FROM_PRIVATE) {
            read_cell(&flow->origins.items[t->origin]->everything, &v);
            read_through(flow, &v);
        }
        read_through(flow, &address);
    }
}

static void call_outside(struct pointer_flow *flow, struct frame *f, const struct ptx_call *call)
{
    struct provenance v;
    if (GK_PTX_IS_ANY(call->callee->name, "vprintf", "__assertfail")) {
        follow_print(flow, f, call);
    } else {
        flow->found.calls_unknown_code |=
            !GK_PTX_IS_ANY(call->callee->name, "malloc", "free", "cudaGraphSetConditional");
        EACH(argument, call->arguments) {
            read_passed(flow, f, argument, &v);
            escape(flow, &v);
        }
    }
    set_to_unknown(&v);
    EACH(result, call->results)
        write_passed(flow, f, result, &v);
}

/* The functions that are named other than by a call or their own declarations. One that has no
 * body is listed as NULL. */
static void find_address_taken(struct pointer_flow *flow)
{
    struct string_set declared = {0};
    EACH(s, flow->module->statements) {
        if (gk_ptx_is(s->opcode, ".func"))
            add_to_set(flow->pool, &declared, s->name.at, s->name.length);
        const char *callee = gk_ptx_is(s->opcode, "call") ? ptx_callee(s).at : NULL;
        struct gk_ptx_span text = s->kind == GK_PTX_INSTRUCTION ? s->text
                                  : GK_PTX_IS_ANY(s->opcode, ".global", ".const")
                                      ? parse_ptx_variable(s).value
                                      : ptx_span("");
        EACH_PTX_TOKEN(t, text) {
            if (!gk_ptx_is_name(t) || *t.at == '%' || t.at == callee ||
                !is_in_set(&declared, t.at, t.length))
                continue;
            const struct ptx_function *function = find_ptx_function(flow->module, t);
            struct known_function *known = function ? know(flow, function) : NULL;
            if (!known || !known->is_address_taken)
                POOL_PUSH(flow->pool, flow->address_taken, known);
            if (known)
                known->is_address_taken = true;
        }
    }
}

static void call_through_pointer(struct pointer_flow *flow, struct frame *f,
                                 const struct ptx_call *call)
{
    if (!flow->knows_address_taken)
        find_address_taken(flow);
    flow->knows_address_taken = true;
    flow->steps += flow->address_taken.count;
    bool has_callee = false, may_be_outside = false;
    EACH(known, flow->address_taken) {
        may_be_outside |= !*known;
        struct frame *callee = *known && fits(call, (*known)->function) && !is_over_budget(flow)
                                   ? shared_frame(flow, (*known)->function)
                                   : NULL;
        if (callee)
            enter(flow, f, call, callee, false);
        has_callee |= callee != NULL;
    }
    if (may_be_outside || !has_callee)
        call_outside(flow, f, call);
}

void follow_call(struct pointer_flow *flow, struct frame *f, const struct ptx_instruction *i)
{
    struct ptx_call call = ptx_call_of(f->body, i);
    struct frame **callee = &f->callees[i - f->body->instructions.items];
    if (call.callee->kind == PTX_REGISTER) {
        call_through_pointer(flow, f, &call);
        return;
    }
    const struct ptx_function *function = call.callee->function;
    if (!*callee && function && fits(&call, function))
        *callee = frame_of_call(flow, f, know(flow, function));
    if (*callee)
        enter(flow, f, &call, *callee, (*callee)->caller == f);
    else
        call_outside(flow, f, &call);
}

void free_functions(struct pointer_flow *flow)
{
    HASH_CLEAR(hh, flow->functions);
}
