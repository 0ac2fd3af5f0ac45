/* A points-to analysis in Andersen's style. It ignores the order of instructions, which loses
 * little, since compilers seldom write a PTX register twice. It sweeps over the kernel until no
 * cell changes; the last sweep's accesses are the certain ones. Past a budget, everything escapes.
 */
#include "compiler/ptx/pointer_flow.h"

static bool is_hinted(const struct effect_hints *hints, struct parameter_piece piece)
{
    EACH(known, hints->pointers)
        if (known->parameter == piece.parameter && known->offset == piece.offset)
            return true;
    return false;
}

/* A pointer in a packed struct lies in two pieces, so a struct's last bytes are a piece too. */
static uint32_t bytes_in_pieces(const struct ptx_variable *parameter)
{
    enum { MOST_PARAMETER_BYTES = 1 << 15 };
    return parameter->bytes < sizeof(uint64_t) || parse_ptx_type(parameter->type).kind == 'f'
               ? 0
               : (uint32_t)MIN(parameter->bytes, MOST_PARAMETER_BYTES);
}

/* A struct has two inputs, since it may hold several numbers. */
static void add_parameters(struct pointer_flow *flow, const struct ptx_function *kernel,
                           const struct frame *f, const struct effect_hints *hints)
{
    struct provenance address, v;
    for (uint32_t p = 0; p < kernel->parameters.count; p++) {
        const struct ptx_variable *parameter = &kernel->parameters.items[p];
        uint32_t inputs = (parameter->is_array ? 6u : 2u) << p % 30;
        flow->has_failed |= f->origins[p] == NONE;
        if (flow->has_failed)
            return;
        set_to_address(flow, &address, f->origins[p]);
        if (bytes_in_pieces(parameter) == 0) {
            set_to_number(&v, 0, 0);
            v.inputs = inputs;
            store_to(flow, &address, 0, 0, &v);
        }
        for (uint32_t offset = 0; offset < bytes_in_pieces(parameter); offset += 8) {
            struct parameter_piece piece = {p, offset};
            uint32_t origin =
                add_public_origin(flow, (struct origin){FROM_PARAMETER, .piece = piece});
            set_to_origin(
                &v, (struct term){origin, TIMES_ONE,
                                  .is_base = parameter->is_pointer || is_hinted(hints, piece)});
            v.inputs = inputs;
            store_to(flow, &address, offset, 8, &v);
        }
    }
}

/* Unknown code may read all of a private variable whose address it has, and write anything. */
static void expose_private_variables(struct pointer_flow *flow)
{
    struct provenance address, v;
    for (uint32_t i = 0; i < flow->origins.count; i++) {
        const struct origin *o = flow->origins.items[i];
        if (o->kind != FROM_PRIVATE || !(o->use.ways & ESCAPES))
            continue;
        set_to_address(flow, &address, i);
        load_from(flow, &address, 0, 0, &v);
        escape(flow, &v);
        set_to_unknown(&v);
        store_to(flow, &address, 0, 0, &v);
    }
}

static void sweep(struct pointer_flow *flow)
{
    flow->has_changed = flow->has_uniform_test = false;
    flow->steps += flow->origins.count;
    EACH(o, flow->origins) {
        (*o)->use.certain_ways = (*o)->widest_aligned = 0;
        if ((*o)->first_ways)
            memset((*o)->first_ways, 0, count_kernel_blocks(flow));
    }
    for (size_t i = 0; i < flow->roots.count; i++) {
        flow->block = 0;
        flow->is_in_doubtful_frame = flow->roots.items[i]->is_doubtful;
        follow_frame(flow, flow->roots.items[i]);
    }
    expose_private_variables(flow);
}

static void sweep_until_stable(struct pointer_flow *flow)
{
    do
        sweep(flow);
    while (flow->has_changed && !is_over_budget(flow));
}

static bool is_public(const struct origin *o)
{
    return o->kind == FROM_PARAMETER || o->kind == FROM_GLOBAL;
}

/* A pointer that was copied in pieces may have been loaded again from where it was put. */
static void follow_copies(struct pointer_flow *flow)
{
    unsigned ways = flow->origins.items[ELSEWHERE]->use.ways;
    EACH(o, flow->origins) {
        const struct origin *loaded = flow->origins.items[(*o)->loaded];
        if ((*o)->kind != FROM_PRIVATE && may_write((*o)->use) && may_read((*o)->use))
            ways |= loaded->use.ways & ~ESCAPES;
    }
    EACH(o, flow->origins)
        (*o)->use.ways |= (*o)->is_copied ? ways : 0;
    EACH(o, flow->origins)
        if (is_public(*o))
            flow->origins.items[(*o)->loaded]->use.ways |= (*o)->use.ways & ESCAPES;
}

/* What is done through the pointers in a variable may be done to all that its initialiser names. */
static void follow_initialisers(struct pointer_flow *flow)
{
    index_list waiting = {0};
    POOL_APPEND(flow->pool, waiting, flow->global_origins.items, flow->global_origins.count);
    while (waiting.count > 0) {
        const struct origin *holder = flow->origins.items[waiting.items[--waiting.count]];
        unsigned ways = flow->origins.items[holder->loaded]->use.ways;
        if (!ways || !holder->initialiser.length)
            continue;
        EACH_PTX_TOKEN(t, holder->initialiser) {
            if (!find_ptx_variable(flow->module, t))
                continue;
            uint32_t index = origin_of_global(flow, t);
            struct origin *named = flow->origins.items[index],
                          *loaded = flow->origins.items[named->loaded];
            named->use.ways |= ways;
            if (ways & ~loaded->use.ways)
                POOL_PUSH(flow->pool, waiting, index);
            loaded->use.ways |= ways;
        }
    }
}

/* Narrower accesses may be a fallback that the kernel's caller chooses. That cannot be so if all
 * its tests compare a thread's index with one parameter. */
static uint32_t required_alignment(const struct pointer_flow *flow, const struct origin *o)
{
    bool may_fall_back =
        flow->has_uniform_test || __builtin_popcount(flow->tested_inputs & ~DEPENDS_ON_THREAD) > 1;
    return o->is_examined  ? 1
           : may_fall_back ? MAX(MIN(o->widest_aligned, o->narrowest), 1)
                           : MAX(o->widest_aligned, 1);
}

/* Edges that go back are left out, since a loop's first pass has no earlier one. */
static bool reads_first(const struct pointer_flow *flow, const struct origin *o)
{
    if (!o->first_ways)
        return false;
    const struct ptx_body *body = flow->roots.items[0]->body;
    bool *follows_store = POOL_ARRAY(flow->pool, bool, body->blocks.count);
    for (uint32_t block = 0; block < body->blocks.count; block++) {
        if (!follows_store[block] && (o->first_ways[block] & (IS_LOADED | IS_UPDATED_ATOMICALLY)))
            return true;
        EACH(next, body->blocks.items[block].successors)
            follows_store[*next] |= *next > block && (follows_store[block] || o->first_ways[block]);
    }
    return false;
}

static int compare_globals(const void *a, const void *b)
{
    return strcmp(((const struct global_effect *)a)->symbol,
                  ((const struct global_effect *)b)->symbol);
}

static void list_effects(struct pool *pool, const struct pointer_flow *flow, struct effects *found)
{
    EACH(own, flow->origins) {
        struct origin *o = *own;
        o->use.reads_first = reads_first(flow, o);
        struct memory_use indirect = flow->origins.items[o->loaded]->use;
        if (o->kind == FROM_PARAMETER && o->use.ways)
            POOL_PUSH(pool, found->pointers,
                      (struct pointer_effect){o->piece.parameter, o->piece.offset, o->use, indirect,
                                              required_alignment(flow, o)});
        if (o->kind == FROM_GLOBAL && o->use.ways)
            POOL_PUSH(pool, found->globals,
                      (struct global_effect){pool_format(pool, "%s", o->symbol), o->use, indirect});
    }
    found->ways_elsewhere = flow->origins.items[ELSEWHERE]->use.ways;
    if (found->globals.count > 0)
        qsort(found->globals.items, found->globals.count, sizeof *found->globals.items,
              compare_globals);
}

static void assume_the_worst(struct pointer_flow *flow, const struct ptx_function *kernel)
{
    flow->origins.count = ANY_IN_SPACE;
    flow->global_names = (struct string_set){0};
    flow->global_origins.count = 0;
    for (uint32_t p = 0; p < kernel->parameters.count; p++)
        for (uint32_t offset = 0; offset < bytes_in_pieces(&kernel->parameters.items[p]);
             offset += 8)
            add_public_origin(flow, (struct origin){FROM_PARAMETER, .piece = {p, offset}});
    EACH(v, flow->module->variables)
        origin_of_global(flow, v->name);
    EACH(o, flow->origins)
        (*o)->use = (struct memory_use){.ways = ESCAPES};
    flow->found = (struct effects){.calls_unknown_code = true,
                                   .prints = true,
                                   .has_barriers = true,
                                   .has_float_atomics = true};
}

const struct effects *find_effects_with_hints(struct pool *pool, const struct ptx_module *m,
                                              const struct ptx_function *kernel,
                                              const struct effect_hints *hints)
{
    struct pool scratch = {0};
    struct pointer_flow flow = {&scratch, .module = m};
    add_origin(&flow, (struct origin){FROM_ELSEWHERE, .loaded = ELSEWHERE});
    add_origin(&flow, (struct origin){FROM_PRIVATE, .space = PTX_SHARED});
    for (enum ptx_space space = PTX_GENERIC; space <= PTX_PARAM; space++)
        add_origin(&flow, (struct origin){FROM_PRIVATE, .space = space});
    const struct frame *f = shared_frame(&flow, kernel);
    if (f)
        add_parameters(&flow, kernel, f, hints);
    sweep_until_stable(&flow);
    flow.is_settled = true;
    sweep_until_stable(&flow);
    if (flow.has_failed)
        assume_the_worst(&flow, kernel);
    follow_copies(&flow);
    follow_initialisers(&flow);
    struct effects *found = POOL_INIT(pool, struct effects, flow.found);
    list_effects(pool, &flow, found);
    free_slots(&flow);
    free_functions(&flow);
    pool_free(&scratch);
    return found;
}

const struct effects *find_effects(struct pool *pool, const struct ptx_module *m,
                                   const struct ptx_function *kernel)
{
    return find_effects_with_hints(pool, m, kernel, &(struct effect_hints){0});
}
