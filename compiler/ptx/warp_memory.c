/* What a warp's memory accesses cost. Only the kernel's arguments and the thread's own variables
 * have known contents. */
#include "compiler/ptx/warp.h"

enum { SECTOR = 32, LINE = 128, BANKS = 32 };
/* In cycles, as on an H100. A texture unit filters four lanes in a cycle. */
enum { SHARED_LATENCY = 28, L1_LATENCY = 36, L2_LATENCY = 280, TEXTURE_LATENCY = 70 };
enum { TEXTURE_CYCLES = 8, TEXTURE_PITCH = 1 << 16 };
/* A loaded index is taken to be this many times its own position, which scatters a warp's accesses
 * over 12 sectors: between the 4 of consecutive indices and the 32 of random ones. */
enum { GUESSED_STRIDE = 3 };

struct request {
    const struct ptx_instruction *instruction;
    const struct ptx_operand *operand;
    struct lanes address;
    lane_set active;
    uint64_t first; /* the first active lane's address */
    uint32_t region, bytes;
};

static uint32_t region_of(uint64_t address, enum ptx_space space)
{
    uint64_t region = (address + region_address(1) / 2) >> REGION_BITS;
    return space == PTX_SHARED ? SHARED_REGION : region <= ARGUMENT_REGION ? (uint32_t)region : 0;
}

static bool find_request(const struct sampler *s, const struct routine *r, unsigned nth,
                         enum ptx_space space, struct request *q)
{
    const struct ptx_instruction *i = q->instruction;
    q->operand = NULL;
    EACH(o, i->operands)
        if (o->kind == PTX_ADDRESS && nth-- == 0)
            q->operand = o;
    if (!q->operand)
        return false;
    read_lanes(s, r, q->operand, &q->address);
    q->first = q->address.of[__builtin_ctz(q->active)];
    q->region = region_of(q->first, space);
    q->bytes = MAX(i->type.bits / 8u * i->vector_length, 1);
    return true;
}

/* Lists the distinct addresses, in units of so many bytes. */
static unsigned list_units(const struct request *q, unsigned unit, uint64_t units[LANES])
{
    unsigned count = 0, shift = (unsigned)__builtin_ctz(unit);
    uint64_t highest = 0;
    EACH_LANE(lane, q->active)
    {
        uint64_t own = q->address.of[lane] >> shift;
        unsigned k = own > highest ? 0 : count;
        while (k > 0 && units[k - 1] != own)
            k--;
        if (k == 0)
            units[count++] = own;
        highest = MAX(highest, own);
    }
    return count;
}

static unsigned count_bank_conflicts(const struct request *q)
{
    uint64_t words[LANES];
    unsigned load[BANKS] = {0}, most = 1;
    for (unsigned k = list_units(q, 4, words); k-- > 0;)
        for (unsigned word = 0; word < (q->bytes + 3) / 4; word++) {
            unsigned own = ++load[(words[k] + word) % BANKS];
            most = MAX(most, own);
        }
    return most;
}

/* Returns how many of the sectors are not in the L1 cache, and puts them there. */
static unsigned count_misses(struct sampler *s, const uint64_t *sectors, unsigned count)
{
    unsigned misses = 0;
    for (unsigned k = 0; k < count; k++) {
        struct cached_sector *slot =
            &s->l1[(sectors[k] * UINT64_C(0x9e3779b97f4a7c15) >> 32) % L1_SECTORS];
        misses += slot->sector != sectors[k] || slot->epoch != s->block_epoch;
        *slot = (struct cached_sector){sectors[k], s->block_epoch};
    }
    return misses;
}

static struct moment after_trip(struct moment start)
{
    return (struct moment){start.cycles + L2_LATENCY, start.trips + 1};
}

/* Returns when the data arrives. */
static struct moment move_data(struct sampler *s, const struct request *q, bool reads, bool writes,
                               struct moment start)
{
    const struct ptx_instruction *i = q->instruction;
    uint64_t units[LANES];
    double *l1_cycles = &s->demands.of[L1_CYCLES];
    unsigned lanes = (unsigned)__builtin_popcount(q->active);
    if (q->region == SHARED_REGION) {
        unsigned passes = count_bank_conflicts(q);
        passes *= reads && writes ? 2 * lanes / list_units(q, 4, units) : 1;
        *l1_cycles += passes;
        return after(start, SHARED_LATENCY + 2 * (passes - 1));
    }
    if (q->region == CONSTANT_REGION || q->region == ARGUMENT_REGION || i->space == PTX_PARAM)
        return after(start, 4 * (list_units(q, 4, units) - 1));
    if (q->region == LOCAL_REGION) {
        *l1_cycles += MAX(q->bytes, 4) / 4.0;
        return after(start, L1_LATENCY);
    }
    unsigned lines = list_units(q, LINE, units), sectors = list_units(q, SECTOR, units);
    bool is_cached = !writes && !has_modifier(i, ".volatile") && !has_modifier(i, ".cg") &&
                     !has_modifier(i, ".relaxed") && !has_modifier(i, ".acquire");
    unsigned misses = is_cached ? count_misses(s, units, sectors) : sectors;
    *l1_cycles += MAX(lines, lanes * q->bytes / LINE);
    s->demands.read[q->region] += reads ? misses * SECTOR : 0;
    s->demands.written[q->region] += writes ? misses * SECTOR : 0;
    /* ptxas joins a warp's updates of one integer. */
    if (reads && writes && !(q->address.flags & (IS_GUESSED | DEPENDS_ON_BLOCK)))
        s->demands.of[SHARED_ATOMICS] += i->type.kind == 'f' ? lanes / list_units(q, 4, units) : 1;
    start = after(start, 2 * (lines - 1));
    return misses ? after_trip(start) : after(start, L1_LATENCY);
}

static bool read_argument(const struct sampler *s, uint64_t address, struct ptx_type type,
                          struct lanes *v)
{
    uint64_t at = address - region_address(ARGUMENT_REGION), offset = at % (1 << ARGUMENT_BITS);
    for (size_t k = 0; k < s->launch->argument_count; k++) {
        const struct sample_argument *a = &s->launch->arguments[k];
        if (a->parameter != at >> ARGUMENT_BITS || offset < a->offset ||
            offset >= a->offset + a->size)
            continue;
        uint64_t bits = a->bits >> 8 * (offset - a->offset);
        if (type.kind == 's' && type.bits < 64 && (bits >> (type.bits - 1) & 1))
            bits |= UINT64_MAX << type.bits;
        else if (type.bits < 64)
            bits &= ~(UINT64_MAX << type.bits);
        fill_lanes(v, bits, a->is_marked ? DEPENDS_ON_MARK : 0);
        return true;
    }
    return false;
}

static struct private_word *private_word(struct sampler *s, uint64_t address)
{
    return &s->private_words[(address * UINT64_C(0x9e3779b97f4a7c15) >> 32) % PRIVATE_WORDS];
}

static void load_element(struct sampler *s, const struct request *q, unsigned offset,
                         struct lanes *v)
{
    struct ptx_type type = q->instruction->type;
    const struct private_word *word = private_word(s, q->first + offset);
    if (q->region == ARGUMENT_REGION && read_argument(s, q->first + offset, type, v))
        return;
    if (q->region == LOCAL_REGION && word->address == q->first + offset &&
        word->epoch == s->warp_epoch) {
        *v = word->value;
        return;
    }
    unsigned shift = (unsigned)__builtin_ctz(MAX(type.bits / 8u, 1));
    for (int lane = 0; lane < LANES; lane++)
        v->of[lane] = GUESSED_STRIDE * ((uint32_t)(q->address.of[lane] + offset) >> shift);
    v->flags = q->address.flags | IS_GUESSED;
    v->ready = (struct moment){0};
}

static void load_results(struct sampler *s, struct routine *r, const struct request *q,
                         struct moment ready)
{
    const struct ptx_instruction *i = q->instruction;
    if (!i->has_result)
        return;
    ptx_operand_list results = ptx_elements(i->operands.items);
    EACH(result, results) {
        struct lanes v;
        load_element(s, q, (unsigned)(result - results.items) * i->type.bits / 8, &v);
        v.ready = later(v.ready, ready);
        write_lanes(s, r, result, q->active, &v);
    }
}

static void store_privately(struct sampler *s, const struct routine *r, const struct request *q)
{
    const struct ptx_instruction *i = q->instruction;
    ptx_operand_list values = ptx_elements(&i->operands.items[i->operands.count - 1]);
    EACH(value, values) {
        uint64_t address = q->first + (uint64_t)(value - values.items) * i->type.bits / 8;
        struct private_word *word = private_word(s, address);
        word->address = address;
        word->epoch = s->warp_epoch;
        read_lanes(s, r, value, &word->value);
    }
}

static struct moment fetch_texels(struct sampler *s, const struct routine *r, struct request *q,
                                  bool writes, struct moment start)
{
    const ptx_operand_list *rest = &q->operand->elements;
    ptx_operand_list coordinates =
        rest->count ? ptx_elements(&rest->items[rest->count - 1]) : *rest;
    for (size_t axis = 0; axis < MIN(coordinates.count, 2); axis++) {
        struct lanes at;
        read_lanes(s, r, &coordinates.items[axis], &at);
        for (int lane = 0; lane < LANES; lane++)
            q->address.of[lane] += (at.of[lane] & 0xffffff) * (axis ? TEXTURE_PITCH : 4);
    }
    q->region = q->region < REGIONS ? q->region : 0;
    q->bytes = 4;
    double before = s->demands.of[L1_CYCLES];
    struct moment ready = move_data(s, q, !writes, writes, after(start, TEXTURE_LATENCY));
    s->demands.of[L1_CYCLES] = MAX(s->demands.of[L1_CYCLES], before + TEXTURE_CYCLES);
    return ready;
}

/* So many consecutive bytes, for the whole warp. */
static struct moment move_tile(struct sampler *s, const struct request *q, double bytes,
                               bool writes, struct moment start)
{
    s->demands.of[L1_CYCLES] += bytes / LINE;
    if (q->region >= REGIONS)
        return after(start, SHARED_LATENCY);
    uint64_t sector = q->first / SECTOR;
    if (!writes && !count_misses(s, &sector, 1))
        return after(start, L1_LATENCY);
    (writes ? s->demands.written : s->demands.read)[q->region] += bytes;
    return after_trip(start);
}

/* A wait for all but the latest copies is taken to be free, since that is why they are made early.
 */
static struct moment copy(struct sampler *s, const struct routine *r, struct request *q,
                          struct moment start)
{
    const struct ptx_instruction *i = q->instruction;
    struct lanes size;
    bool writes = i->space == PTX_GLOBAL;
    if (i->operands.count < 2) {
        read_typed(s, r, i, 0, i->type, &size);
        return has_modifier(i, ".wait_all") || (has_modifier(i, ".wait_group") && size.of[0] == 0)
                   ? later(start, s->copies_done)
                   : start;
    }
    s->moves_unseen_data |= has_modifier(i, ".tensor");
    if (has_modifier(i, ".tensor") || !find_request(s, r, !writes, PTX_GLOBAL, q))
        return start;
    read_typed(s, r, i, 2, (struct ptx_type){'u', 20, 1}, &size);
    q->bytes = (uint32_t)size.of[__builtin_ctz(q->active)];
    if (has_modifier(i, ".bulk")) {
        s->copies_done =
            move_tile(s, q, (double)q->bytes * __builtin_popcount(q->active), writes, start);
    } else {
        q->bytes = MIN(q->bytes, 16);
        s->copies_done = move_data(s, q, true, false, start);
    }
    return start;
}

/* ptxas moves a load ahead of a store only if it can see that they do not overlap. */
static struct moment keep_order(struct sampler *s, const struct request *q, bool writes,
                                struct moment start)
{
    struct store_order *order = q->region == SHARED_REGION ? &s->shared_stores
                                : q->region < REGIONS      ? &s->global_stores
                                                           : NULL;
    if (order && writes)
        *order = (struct store_order){later(order->at, start), q->operand->symbol};
    else if (order && order->base != q->operand->symbol && !has_modifier(q->instruction, ".nc"))
        start = later(start, order->at);
    return start;
}

static void show_access(struct sampler *s, const struct request *q, bool reads, bool writes)
{
    if (!s->trial || q->region >= REGIONS)
        return;
    struct seen_access seen = {.bytes = q->bytes,
                               .reads = reads,
                               .writes = writes,
                               .is_exact = !(q->address.flags & IS_GUESSED),
                               .is_marked = q->address.flags & DEPENDS_ON_MARK};
    EACH_LANE(lane, q->active)
    {
        seen.region = region_of(q->address.of[lane], PTX_GLOBAL);
        seen.offset = (int64_t)(q->address.of[lane] - region_address(seen.region));
        if (seen.region < REGIONS)
            s->trial->see(s->trial, &seen);
    }
    if (writes && !seen.is_exact)
        lose_certainty(s);
}

struct moment access_lanes(struct sampler *s, struct routine *r, const struct ptx_instruction *i,
                           lane_set active, struct moment start)
{
    struct request q;
    q.instruction = i;
    q.active = active;
    if (i->opcode == PTX_CP)
        return copy(s, r, &q, start);
    if (!find_request(s, r, 0, i->space, &q))
        return start;
    bool is_atomic = i->opcode == PTX_ATOM || i->opcode == PTX_RED,
         writes = is_atomic || !i->has_result;
    struct moment ready;
    switch (i->opcode) {
    case PTX_TEX:
    case PTX_TLD4:
    case PTX_SULD:
    case PTX_SUST:
        ready = fetch_texels(s, r, &q, writes, start);
        break;
    case PTX_WMMA:
    case PTX_LDMATRIX:
    case PTX_STMATRIX:
        if (i->operands.count < 2)
            return start;
        /* A matrix has a stride of its own, which the address does not show. */
        if (writes && q.region < REGIONS)
            lose_certainty(s);
        ready =
            move_tile(s, &q, 4.0 * LANES * (double)ptx_elements(&i->operands.items[writes]).count,
                      writes, start);
        break;
    case PTX_LD:
    case PTX_LDU:
    case PTX_ST:
    case PTX_ATOM:
    case PTX_RED:
    case PTX_MULTIMEM:
        show_access(s, &q, !writes || (is_atomic && !has_modifier(i, ".exch")), writes);
        start = keep_order(s, &q, writes, start);
        ready = move_data(s, &q, is_atomic || !writes, writes, start);
        if (i->opcode == PTX_ST && q.region == LOCAL_REGION)
            store_privately(s, r, &q);
        break;
    default:
        ready = start;
    }
    load_results(s, r, &q, ready);
    return start;
}
