/* What each instruction does with the pointers that it may be given. */
#include "compiler/ptx/pointer_flow.h"

/* No address in global memory is below this, so a smaller mask leaves only an offset. */
enum { SMALL_MASK = 1 << 16 };

struct step {
    struct pointer_flow *flow;
    struct frame *frame;
    const struct ptx_instruction *instruction;
};

void read_operand(struct pointer_flow *flow, const struct frame *f, const struct ptx_operand *o,
                  struct provenance *v)
{
    struct provenance part;
    const struct ptx_symbol *symbol = o->symbol == NONE ? NULL : &f->body->symbols.items[o->symbol];
    if (!symbol) {
        set_to_number(v, 0, ALL_BITS);
    } else if (symbol->kind == PTX_REGISTER) {
        read_cell(&f->registers[o->symbol], v);
        if (!v->is_defined && flow->is_settled)
            set_to_number(v, 0, 0);
    } else if (f->origins[o->symbol] != NONE) {
        set_to_address(flow, v, f->origins[o->symbol]);
    } else {
        set_to_number(v, 0, 0);
        if (GK_PTX_IS_ANY(symbol->name, "%tid", "%ctaid", "%laneid"))
            v->inputs = DEPENDS_ON_THREAD;
    }
    if (o->is_negated)
        scramble(v, NULL);
    if (o->number != 0 || o->is_opaque) {
        set_to_number(&part, o->number, o->is_opaque ? 0 : ALL_BITS);
        add_provenance(v, &part);
    }
    for (size_t i = 0; o->kind != PTX_ADDRESS && i < o->elements.count; i++) {
        read_operand(flow, f, &o->elements.items[i], &part);
        scramble(v, &part);
        limit_terms(flow, v);
    }
}

void write_operand(struct pointer_flow *flow, struct frame *f, const struct ptx_operand *o,
                   const struct provenance *v)
{
    if (o->symbol != NONE)
        write_cell(flow, &f->registers[o->symbol], v);
    EACH(element, o->elements)
        write_operand(flow, f, element, v);
}

/* A missing operand is a number: ptxas reports it. */
static void read_at(const struct step *s, size_t index, struct provenance *v)
{
    if (index < s->instruction->operands.count)
        read_operand(s->flow, s->frame, &s->instruction->operands.items[index], v);
    else
        set_to_number(v, 0, 0);
}

static void write_result(const struct step *s, struct provenance *v)
{
    limit_terms(s->flow, v);
    if (s->instruction->has_result)
        write_operand(s->flow, s->frame, &s->instruction->operands.items[0], v);
}

static void examine(const struct step *s, const struct provenance *v)
{
    EACH_TERM(t, v)
    s->flow->origins.items[t->origin]->is_examined |= is_linear(t);
}

/* Makes it a number that depends on the same inputs. */
static void drop_terms(struct provenance *v)
{
    uint32_t inputs = v->inputs;
    if (v->is_defined)
        set_to_number(v, 0, 0);
    v->inputs = inputs;
}

static void read_sources(const struct step *s, bool examines, struct provenance *v)
{
    struct provenance source;
    set_to_number(v, 0, 0);
    for (size_t i = s->instruction->has_result; i < s->instruction->operands.count; i++) {
        read_at(s, i, &source);
        if (examines)
            examine(s, &source);
        scramble(v, &source);
        limit_terms(s->flow, v);
    }
}

static void multiply(const struct step *s, struct provenance *a, struct provenance *b)
{
    examine(s, a);
    examine(s, b);
    if (!is_constant(a)) {
        multiply_provenance(a, b);
    } else {
        multiply_provenance(b, a);
        memcpy(a, b, size_of_provenance(b->count));
    }
    limit_terms(s->flow, a);
}

static void mask(const struct step *s, struct provenance *a, const struct provenance *b)
{
    examine(s, a);
    examine(s, b);
    if (!is_constant(b) || !a->is_defined) {
        scramble(a, b);
        return;
    }
    if (b->rest < SMALL_MASK && s->instruction->type.bits == ALL_BITS) {
        uint32_t count = 0;
        EACH_TERM(t, a)
        if (t->is_symbol || (t->coefficients & (SCALED | SCRAMBLED)))
            a->terms[count++] = *t;
        a->count = count;
        a->bases = count ? a->bases : TIMES_ZERO;
    }
    bool rounds_down = ~b->rest < SMALL_MASK, has_address = false;
    EACH_TERM(t, a)
    has_address |= is_linear(t);
    if (!rounds_down)
        scramble(a, NULL);
    if (b->rest <= UINT32_MAX)
        narrow(a, 32);
    a->rest = 0;
    a->known_bits =
        (has_address && rounds_down) || !b->rest ? 0 : (uint8_t)__builtin_ctzll(b->rest);
}

/* Compilers write `or` for a sum whose parts have no bits in common. */
static void set_bits(const struct step *s, struct provenance *a, const struct provenance *b)
{
    unsigned known_bits = a->known_bits;
    if (!is_constant(b) || b->rest >= SMALL_MASK) {
        examine(s, a);
        examine(s, b);
        scramble(a, b);
        return;
    }
    EACH_TERM(t, a)
    known_bits = is_linear(t) ? 0 : known_bits;
    a->known_bits = (uint8_t)known_bits;
    a->rest = known_bits == ALL_BITS ? a->rest | b->rest
                                     : (a->rest | b->rest) & ((UINT64_C(1) << known_bits) - 1);
}

/* What is converted to another space is a pointer. */
static void convert_address(const struct step *s, struct provenance *v)
{
    struct provenance targets;
    enum ptx_space space = s->instruction->space;
    if (!v->is_defined)
        return;
    if (space != PTX_GLOBAL && space != PTX_CONST && !has_modifier(s->instruction, ".to")) {
        resolve_address(s->flow, v, space);
        v->bases = TIMES_ONE;
        return;
    }
    memcpy(&targets, v, size_of_provenance(v->count));
    keep_targets(&targets);
    struct term *own = v->terms;
    EACH_TERM(t, &targets)
    {
        while (own->origin != t->origin)
            own++;
        own->is_base = true;
    }
    v->bases = v->count ? TIMES_ONE : v->bases;
}

/* Returns false for what is not known to be linear. */
static bool compute_integer(const struct step *s, struct provenance *a)
{
    const struct ptx_instruction *i = s->instruction;
    struct provenance b;
    read_at(s, 1, a);
    read_at(s, 2, &b);
    if (has_modifier(i, ".sat") || has_modifier(i, ".hi") || i->type.lanes > 1)
        return false;
    switch (i->opcode) {
    case PTX_SUB:
        negate_provenance(&b);
        /* fall through */
    case PTX_ADD:
        add_provenance(a, &b);
        return true;
    case PTX_NEG:
        negate_provenance(a);
        return true;
    case PTX_NOT:
        negate_provenance(a);
        set_to_number(&b, UINT64_MAX, ALL_BITS);
        add_provenance(a, &b);
        return true;
    case PTX_SHL:
        if (!is_constant(&b) || b.rest >= ALL_BITS)
            return false;
        b.rest = UINT64_C(1) << b.rest;
        /* fall through */
    case PTX_MUL:
        multiply(s, a, &b);
        return true;
    case PTX_MAD:
        multiply(s, a, &b);
        read_at(s, 3, &b);
        add_provenance(a, &b);
        return true;
    case PTX_AND:
        mask(s, a, &b);
        return true;
    case PTX_OR:
        set_bits(s, a, &b);
        return true;
    case PTX_CVT:
        if (MIN(i->type.bits, i->source_type.bits) < ALL_BITS)
            examine(s, a);
        narrow(a, i->source_type.bits);
        return i->operands.count == 2;
    case PTX_CVTA:
        convert_address(s, a);
        return true;
    case PTX_MIN:
    case PTX_MAX:
        join_provenance(a, &b);
        return i->operands.count == 3;
    default:
        return false;
    }
}

/* A move of a vector packs its elements, or unpacks them, or moves each. */
static void move(const struct step *s)
{
    const struct ptx_instruction *i = s->instruction;
    struct provenance v;
    read_at(s, 1, &v);
    size_t parts = i->has_result ? i->operands.items[0].elements.count : 0;
    if (parts > 1) {
        examine(s, &v);
        scramble(&v, NULL);
    }
    narrow(&v, (unsigned)(i->type.bits * i->vector_length / MAX(parts, 1)));
    write_result(s, &v);
}

static void compute(const struct step *s)
{
    const struct ptx_instruction *i = s->instruction;
    struct provenance v, other;
    unsigned bits = i->type.bits * (has_modifier(i, ".wide") ? 2u : 1u);
    if (i->opcode == PTX_SELP || i->opcode == PTX_SLCT) {
        read_at(s, 1, &v);
        read_at(s, 2, &other);
        join_provenance(&v, &other);
        read_at(s, 3, &other);
        v.inputs |= v.is_defined ? other.inputs : 0;
    } else if (i->opcode == PTX_SETP || i->opcode == PTX_SET || i->type.kind == 'p' ||
               i->opcode == PTX_ISSPACEP || i->opcode == PTX_CREATEPOLICY) {
        read_sources(s, false, &v);
        drop_terms(&v);
        s->flow->tested_inputs |= v.inputs;
        s->flow->has_uniform_test |= v.is_defined && !(v.inputs & DEPENDS_ON_THREAD);
    } else if (i->type.kind == 'f' || i->source_type.kind == 'f' || i->opcode == PTX_MMA ||
               i->opcode == PTX_WGMMA || i->opcode == PTX_WMMA) {
        read_sources(s, false, &v);
        /* A double can hold a pointer exactly. */
        if (i->opcode != PTX_CVT || bits != ALL_BITS || i->source_type.bits != ALL_BITS ||
            i->source_type.kind == 'f' || v.bases == TIMES_ZERO)
            drop_terms(&v);
        escape(s->flow, &v);
    } else if (i->opcode == PTX_SHFL) {
        read_at(s, 1, &v);
        scramble(&v, NULL);
    } else if (!compute_integer(s, &v)) {
        read_sources(s, true, &v);
    }
    narrow(&v, bits);
    write_result(s, &v);
}

/* Reads the nth operand that is an address, and returns its index among all operands. */
static size_t read_address(const struct step *s, unsigned nth, enum ptx_space space,
                           struct provenance *address)
{
    size_t index = 0;
    for (; index < s->instruction->operands.count; index++)
        if (s->instruction->operands.items[index].kind == PTX_ADDRESS && nth-- == 0)
            break;
    read_at(s, index, address);
    resolve_address(s->flow, address, space);
    return index;
}

/* Of each element; 0 for instructions that move tiles. */
static unsigned width_of(const struct ptx_instruction *i)
{
    return i->opcode == PTX_WMMA || i->opcode == PTX_LDMATRIX || i->opcode == PTX_STMATRIX
               ? 0
               : i->type.bits / 8u;
}

static void load(const struct step *s, enum ptx_space space)
{
    const struct ptx_instruction *i = s->instruction;
    struct provenance address, v;
    unsigned width = width_of(i), offset = 0;
    read_address(s, 0, space, &address);
    note_access(s->flow, &address, IS_LOADED, width * i->vector_length);
    if (!i->has_result)
        return;
    ptx_operand_list results = ptx_elements(&i->operands.items[0]);
    EACH(result, results) {
        load_from(s->flow, &address, offset, results.count == i->vector_length ? width : 0, &v);
        write_operand(s->flow, s->frame, result, &v);
        offset += width;
    }
}

static void store(const struct step *s, enum ptx_space space)
{
    const struct ptx_instruction *i = s->instruction;
    struct provenance address, v;
    unsigned width = width_of(i), offset = 0;
    size_t next = read_address(s, 0, space, &address) + 1;
    note_access(s->flow, &address, IS_STORED, width * i->vector_length);
    if (next >= i->operands.count)
        return;
    ptx_operand_list values = ptx_elements(&i->operands.items[next]);
    EACH(value, values) {
        read_operand(s->flow, s->frame, value, &v);
        /* Doubles are data far more often than they are copies of pointers. */
        EACH_TERM(t, &v)
        if (i->type.kind == 'f' && s->flow->origins.items[t->origin]->kind == FROM_MEMORY) {
            scramble(&v, NULL);
            break;
        }
        store_to(s->flow, &address, offset, values.count == i->vector_length ? width : 0, &v);
        offset += width;
    }
}

static void update_atomically(const struct step *s)
{
    const struct ptx_instruction *i = s->instruction;
    struct provenance address, old, v, operand;
    unsigned width = width_of(i), element = i->vector_length == 1 ? width : 0;
    size_t next = read_address(s, 0, i->space, &address) + 1;
    note_access(s->flow, &address, IS_UPDATED_ATOMICALLY, width * i->vector_length);
    s->flow->found.has_float_atomics |= i->type.kind == 'f' && has_modifier(i, ".add");
    load_from(s->flow, &address, 0, element, &old);
    write_result(s, &old);
    read_at(s, next + has_modifier(i, ".cas"), &v);
    if (i->type.kind == 'f') {
        drop_terms(&v);
    } else if (!has_modifier(i, ".cas") && !has_modifier(i, ".exch")) {
        /* The old value stays where it was, so only private memory needs to know of it. */
        set_to_number(&operand, 0, 0);
        EACH_TERM(t, &address)
        if (s->flow->origins.items[t->origin]->kind == FROM_PRIVATE && old.is_defined)
            memcpy(&operand, &old, size_of_provenance(old.count));
        scramble(&v, &operand);
        limit_terms(s->flow, &v);
    }
    store_to(s->flow, &address, 0, element, &v);
}

/* A tensor map stands for the tensor that it describes. */
static void use_tensor_map(const struct step *s, unsigned nth, unsigned way,
                           struct provenance *tensor)
{
    struct provenance map;
    read_address(s, nth, PTX_GENERIC, &map);
    note_access(s->flow, &map, IS_LOADED, 0);
    EACH_TERM(t, &map)
    if (s->flow->origins.items[t->origin]->kind == FROM_GLOBAL)
        s->flow->origins.items[t->origin]->use.ways |= way;
    load_from(s->flow, &map, 0, sizeof(uint64_t), tensor);
    resolve_address(s->flow, tensor, PTX_GLOBAL);
}

static void copy(const struct step *s)
{
    const struct ptx_instruction *i = s->instruction;
    struct provenance to, from, v;
    bool is_prefetch = has_modifier(i, ".prefetch"), has_map = has_modifier(i, ".tensor");
    if (i->operands.count < 2)
        return; /* it waits for copies, or groups them */
    unsigned way = has_modifier(i, ".reduce") ? IS_UPDATED_ATOMICALLY : IS_STORED,
             width = has_modifier(i, ".bulk") ? 16 : 0;
    read_at(s, 2, &v);
    width = has_map || is_prefetch || i->opcode != PTX_CP ? 0
            : width == 0 && is_constant(&v)               ? (unsigned)MIN(v.rest, 16)
                                                          : width;
    if (has_map && i->source_space == PTX_GLOBAL)
        use_tensor_map(s, !is_prefetch, IS_LOADED, &from);
    else
        read_address(s, !is_prefetch, i->source_space, &from);
    note_access(s->flow, &from, IS_LOADED, width);
    if (is_prefetch)
        return;
    if (has_map && i->space == PTX_GLOBAL)
        use_tensor_map(s, 0, way, &to);
    else
        read_address(s, 0, i->space, &to);
    note_access(s->flow, &to, way, width);
    s->flow->found.has_float_atomics |=
        way == IS_UPDATED_ATOMICALLY && has_modifier(i, ".add") && (has_map || i->type.kind == 'f');
    load_from(s->flow, &from, 0, 0, &v);
    store_to(s->flow, &to, 0, 0, &v);
}

/* For those whose only address is a handle, or is accessed to an unknown extent. */
static void access_whole(const struct step *s, unsigned way)
{
    struct provenance address, v;
    size_t next = read_address(s, 0, s->instruction->space, &address) + 1;
    note_access(s->flow, &address, way, 0);
    if (way == IS_LOADED) {
        load_from(s->flow, &address, 0, 0, &v);
        narrow(&v, s->instruction->type.bits);
        write_result(s, &v);
    }
    for (; way != IS_LOADED && next < s->instruction->operands.count; next++) {
        read_at(s, next, &v);
        store_to(s->flow, &address, 0, 0, &v);
    }
}

static void follow_unknown(const struct step *s)
{
    struct provenance v;
    EACH(o, s->instruction->operands) {
        read_operand(s->flow, s->frame, o, &v);
        escape(s->flow, &v);
        EACH(element, o->elements) {
            read_operand(s->flow, s->frame, element, &v);
            escape(s->flow, &v);
        }
    }
    set_to_unknown(&v);
    write_result(s, &v);
}

static void access_memory(const struct step *s)
{
    const struct ptx_instruction *i = s->instruction;
    struct provenance v;
    switch (i->opcode) {
    case PTX_LD:
    case PTX_LDU:
    case PTX_LDMATRIX:
        load(s, i->space);
        break;
    case PTX_ST:
    case PTX_STMATRIX:
        store(s, i->space);
        break;
    case PTX_ATOM:
    case PTX_RED:
        update_atomically(s);
        break;
    case PTX_WMMA:
    case PTX_MULTIMEM:
        if (has_modifier(i, ".mma"))
            compute(s);
        else if (has_modifier(i, ".red"))
            update_atomically(s);
        else
            (i->has_result ? load : store)(s, i->space);
        break;
    case PTX_CP:
        copy(s);
        break;
    case PTX_TENSORMAP:
        if (has_modifier(i, ".replace"))
            access_whole(s, IS_STORED);
        else
            copy(s);
        break;
    case PTX_SUST:
    case PTX_DISCARD:
        access_whole(s, IS_STORED);
        break;
    case PTX_SURED:
        access_whole(s, IS_UPDATED_ATOMICALLY);
        break;
    case PTX_ALLOCA:
        set_to_address(s->flow, &v, ANY_IN_SPACE + PTX_LOCAL);
        v.known_bits = 0;
        write_result(s, &v);
        break;
    default:
        access_whole(s, IS_LOADED);
    }
}

/* An mbarrier is always in shared memory, and holds no pointer. */
static void synchronise(const struct step *s)
{
    const struct ptx_instruction *i = s->instruction;
    struct provenance v;
    s->flow->found.has_barriers |=
        i->opcode == PTX_MBARRIER ||
        ((i->opcode == PTX_BAR || i->opcode == PTX_BARRIER) && !has_modifier(i, ".warp"));
    set_to_number(&v, 0, 0);
    write_result(s, &v);
}

void follow_frame(struct pointer_flow *flow, struct frame *f)
{
    flow->steps += f->body->instructions.count;
    EACH(i, f->body->instructions) {
        struct step s = {flow, f, i};
        if (is_over_budget(flow))
            break;
        if (f == flow->roots.items[0])
            flow->block = i->block;
        if (i->opcode == PTX_CALL)
            follow_call(flow, f, i);
        else if (i->opcode == PTX_MOV)
            move(&s);
        else if (i->family == PTX_COMPUTES || i->family == PTX_COOPERATES)
            compute(&s);
        else if (i->family == PTX_ACCESSES)
            access_memory(&s);
        else if (i->family == PTX_SYNCHRONISES)
            synchronise(&s);
        else if (i->family == PTX_IS_UNKNOWN)
            follow_unknown(&s);
    }
}
