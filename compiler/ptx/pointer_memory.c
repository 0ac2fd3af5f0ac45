/* What memory holds. A private variable has a cell for each eight bytes. Of any other memory, all
 * that is known is the origin that a loaded value came through. */
#include "compiler/ptx/pointer_flow.h"

enum { SLOT_BYTES = 8 };

struct slot {
    uint64_t key;
    struct cell cell;
    UT_hash_handle hh;
};

uint32_t add_origin(struct pointer_flow *flow, struct origin origin)
{
    struct origin *own = POOL_INIT(flow->pool, struct origin, origin);
    POOL_PUSH(flow->pool, flow->origins, own);
    return (uint32_t)flow->origins.count - 1;
}

uint32_t add_public_origin(struct pointer_flow *flow, struct origin origin)
{
    origin.loaded = (uint32_t)flow->origins.count;
    add_origin(flow, (struct origin){FROM_MEMORY, .loaded = origin.loaded});
    return add_origin(flow, origin);
}

uint32_t origin_of_global(struct pointer_flow *flow, struct gk_ptx_span name)
{
    size_t index = add_to_set(flow->pool, &flow->global_names, name.at, name.length);
    if (index < flow->global_origins.count)
        return flow->global_origins.items[index];
    struct origin origin = {FROM_GLOBAL, .symbol = flow->global_names.texts.items[index]};
    const struct ptx_variable *v = find_ptx_variable(flow->module, name);
    if (v && parse_ptx_space(v->space) == PTX_SHARED) {
        origin = (struct origin){FROM_PRIVATE, .space = PTX_SHARED};
    } else if (v) {
        origin.initialiser = v->value;
        origin.is_small = v->bytes > 0 && v->bytes < SLOT_BYTES;
    }
    uint32_t made =
        origin.kind == FROM_GLOBAL ? add_public_origin(flow, origin) : add_origin(flow, origin);
    POOL_PUSH(flow->pool, flow->global_origins, made);
    return made;
}

void set_to_address(struct pointer_flow *flow, struct provenance *v, uint32_t origin)
{
    const struct origin *o = flow->origins.items[origin];
    set_to_origin(v, (struct term){origin, TIMES_ONE, .is_base = true,
                                   .is_symbol = o->kind == FROM_PRIVATE || o->kind == FROM_GLOBAL});
}

void set_to_unknown(struct provenance *v)
{
    set_to_origin(v, (struct term){ELSEWHERE, .coefficients = SCRAMBLED});
}

static void add_ways(struct pointer_flow *flow, struct origin *o, unsigned ways)
{
    flow->has_changed |= (ways & ~o->use.ways) != 0;
    o->use.ways |= ways;
}

void escape(struct pointer_flow *flow, const struct provenance *v)
{
    EACH_TERM(t, v)
    {
        struct origin *o = flow->origins.items[t->origin];
        if (t->origin != ELSEWHERE)
            add_ways(flow, o, ESCAPES);
    }
}

void limit_terms(struct pointer_flow *flow, struct provenance *v)
{
    if (v->count > MOST_TERMS) {
        escape(flow, v);
        set_to_unknown(v);
    }
}

void read_cell(const struct cell *cell, struct provenance *v)
{
    if (cell->value)
        memcpy(v, cell->value, size_of_provenance(cell->value->count));
    else
        memset(v, 0, size_of_provenance(0));
}

void write_cell(struct pointer_flow *flow, struct cell *cell, const struct provenance *v)
{
    struct provenance joined;
    if (cell->is_saturated) {
        escape(flow, v);
        return;
    }
    read_cell(cell, &joined);
    if (!join_provenance(&joined, v))
        return;
    flow->has_changed = true;
    cell->is_saturated = joined.count > MOST_TERMS;
    limit_terms(flow, &joined);
    if (!cell->value || joined.count > cell->capacity) {
        cell->capacity = 2 * joined.count;
        cell->value = pool_allocate(flow->pool, 1, size_of_provenance(cell->capacity));
    }
    memcpy(cell->value, &joined, size_of_provenance(joined.count));
}

static bool is_private_space(enum ptx_space space)
{
    return space == PTX_SHARED || space == PTX_LOCAL || space == PTX_PARAM;
}

void resolve_address(struct pointer_flow *flow, struct provenance *address, enum ptx_space space)
{
    if (!address->is_defined)
        return;
    /* A kernel's parameter may be read through the constant space, or be given a local address. */
    uint32_t count = 0;
    EACH_TERM(t, address)
    {
        const struct origin *o = flow->origins.items[t->origin];
        if (is_private_space(space)
                ? o->kind == FROM_PRIVATE
                : space == PTX_GENERIC || o->kind != FROM_PRIVATE || o->space == PTX_PARAM)
            address->terms[count++] = *t;
        else if (is_linear(t))
            address->known_bits = 0;
    }
    address->count = count;
    keep_targets(address);
    if (address->count == 0) {
        uint32_t inputs = address->inputs;
        set_to_address(flow, address, is_private_space(space) ? ANY_IN_SPACE + space : ELSEWHERE);
        address->known_bits = 0;
        address->inputs = inputs;
    }
}

static bool is_sure(const struct provenance *address)
{
    return address->count == 1 && address->terms[0].coefficients == TIMES_ONE;
}

void note_access(struct pointer_flow *flow, const struct provenance *address, unsigned way,
                 unsigned width)
{
    bool is_aligned = width > 0 && (width & (width - 1)) == 0 &&
                      address->known_bits >= __builtin_ctz(width) && address->rest % width == 0;
    EACH_TERM(t, address)
    {
        struct origin *o = flow->origins.items[t->origin];
        add_ways(flow, o, way);
        if (o->kind == FROM_PARAMETER && !o->first_ways)
            o->first_ways = POOL_ARRAY(flow->pool, uint8_t, count_kernel_blocks(flow));
        if (o->first_ways && !o->first_ways[flow->block])
            o->first_ways[flow->block] = (uint8_t)way;
        o->narrowest = MIN(o->narrowest ? o->narrowest : UINT32_MAX, MAX(width, 1));
        if (is_sure(address) && !flow->is_in_doubtful_frame) {
            o->use.certain_ways |= way;
            o->widest_aligned = MAX(o->widest_aligned, is_aligned ? width : 1);
        }
    }
}

static struct cell *find_slot(struct pointer_flow *flow, uint32_t origin, uint64_t offset)
{
    uint64_t key = (uint64_t)origin << 32 | offset / SLOT_BYTES;
    struct slot *slot;
    HASH_FIND(hh, flow->slots, &key, sizeof key, slot);
    if (!slot) {
        slot = POOL_INIT(flow->pool, struct slot, {.key = key});
        HASH_ADD(hh, flow->slots, key, sizeof key, slot);
    }
    return &slot->cell;
}

/* NULL unless the access lies in one known slot. */
static struct cell *slot_of_access(struct pointer_flow *flow, const struct provenance *address,
                                   const struct term *t, unsigned offset, unsigned width)
{
    uint64_t at = address->rest + offset;
    EACH_TERM(other, address)
    if (!other->is_symbol || (other->coefficients & ~(TIMES_ZERO | TIMES_ONE)))
        return NULL;
    return address->known_bits == ALL_BITS && at <= UINT32_MAX && width > 0 &&
                   width <= SLOT_BYTES && at % width == 0
               ? find_slot(flow, t->origin, at)
               : NULL;
}

/* What is loaded with another width than it was stored with is a part of it, or several parts. */
static void load_cell(struct pointer_flow *flow, const struct cell *cell, unsigned width,
                      struct provenance *v)
{
    struct provenance held;
    read_cell(cell, &held);
    if (held.width != width)
        scramble(&held, NULL);
    held.width = 0;
    join_provenance(v, &held);
    limit_terms(flow, v);
}

void load_from(struct pointer_flow *flow, const struct provenance *address, unsigned offset,
               unsigned width, struct provenance *v)
{
    memset(v, 0, size_of_provenance(0));
    EACH_TERM(t, address)
    {
        const struct origin *o = flow->origins.items[t->origin];
        if (o->kind != FROM_PRIVATE) {
            struct provenance loaded;
            set_to_origin(&loaded, (struct term){o->loaded, .coefficients = width == SLOT_BYTES
                                                                                ? TIMES_ONE
                                                                                : SCRAMBLED});
            if (o->is_small)
                set_to_number(&loaded, 0, 0);
            join_provenance(v, &loaded);
            limit_terms(flow, v);
            continue;
        }
        const struct cell *slot = slot_of_access(flow, address, t, offset, width);
        load_cell(flow, slot ? slot : &o->everything, width, v);
        load_cell(flow, &o->anywhere, width, v);
        load_cell(flow, &flow->origins.items[ANY_IN_SPACE + o->space]->anywhere, width, v);
    }
    if (!v->is_defined && flow->is_settled)
        set_to_number(v, 0, 0);
    v->inputs |= v->is_defined ? address->inputs : 0;
    narrow(v, 8 * width);
}

/* Most of what is loaded is data, so unless it is stored whole it is only marked as copied. */
static void publish(struct pointer_flow *flow, const struct provenance *v, unsigned width)
{
    struct provenance targets;
    memcpy(&targets, v, size_of_provenance(v->count));
    if (width == SLOT_BYTES && v->bases == TIMES_ONE)
        keep_targets(&targets);
    uint32_t count = 0;
    EACH_TERM(t, &targets)
    {
        struct origin *o = flow->origins.items[t->origin];
        if (o->kind == FROM_MEMORY && !(t->coefficients & TIMES_ONE))
            o->is_copied = true;
        else
            targets.terms[count++] = *t;
    }
    targets.count = count;
    escape(flow, &targets);
}

void store_to(struct pointer_flow *flow, const struct provenance *address, unsigned offset,
              unsigned width, const struct provenance *v)
{
    struct provenance stored;
    if (!v->is_defined)
        return;
    memcpy(&stored, v, size_of_provenance(v->count));
    narrow(&stored, 8 * width);
    stored.width = width ? (uint8_t)width : MIXED_WIDTHS;
    EACH_TERM(t, address)
    {
        struct origin *o = flow->origins.items[t->origin];
        if (o->kind != FROM_PRIVATE) {
            publish(flow, &stored, width);
            continue;
        }
        struct origin *any = flow->origins.items[ANY_IN_SPACE + o->space];
        struct cell *slot = slot_of_access(flow, address, t, offset, width);
        write_cell(flow, slot ? slot : &o->anywhere, &stored);
        write_cell(flow, &o->everything, &stored);
        /* Nearly always, nothing is loaded from there, and it would only saturate. */
        if (any->use.ways)
            write_cell(flow, &any->everything, &stored);
    }
}

void copy_private(struct pointer_flow *flow, uint32_t to, uint32_t from, uint64_t bytes)
{
    struct origin *target = flow->origins.items[to];
    const struct origin *source = flow->origins.items[from];
    struct provenance v;
    flow->steps += bytes / SLOT_BYTES;
    flow->has_failed |= bytes > 1 << 16;
    for (uint64_t offset = 0; offset < bytes && !flow->has_failed; offset += SLOT_BYTES) {
        read_cell(find_slot(flow, from, offset), &v);
        write_cell(flow, find_slot(flow, to, offset), &v);
    }
    read_cell(&source->anywhere, &v);
    write_cell(flow, &target->anywhere, &v);
    read_cell(&source->everything, &v);
    write_cell(flow, &target->everything, &v);
}

void free_slots(struct pointer_flow *flow)
{
    HASH_CLEAR(hh, flow->slots);
}
