/* Offloading keeps constants and state in pinned host memory, and fetches them for each use. This
 * chooses which tensors leave a device that cannot hold them all. The more of them leave, the more
 * room the arena has, so a few choices are each scheduled in full, and the fastest that fits wins.
 *
 * Each choice is a knapsack problem, solved greedily by traffic saved per byte, so it need not be
 * optimal. The largest transfer of an offloaded tensor sets how much room the arena needs, so the
 * greedy choice is repeated for several thresholds on that size, and the least traffic wins. */
#include "compiler/base/sort.h"
#include "compiler/passes/launches.h"
#include "compiler/passes/memory_limit.h"
#include "compiler/passes/placement.h"
#include "runtime/plan/plan.h"

enum {
    COPY_OVERHEAD_BYTES = 150000, /* what the link moves while a copy starts */
    TRANSFERS_IN_FLIGHT = 3,
    MOST_THRESHOLDS = 64,
    DRIVER_ALIGNMENT = 256
};

struct candidate {
    uint32_t buffer, device;
    uint64_t size, transfer_size; /* the second is the most that one op needs of it */
    double traffic; /* the bytes that one run of each entry would move, were it offloaded */
};
typedef VECTOR(struct candidate) candidate_list;

static uint32_t device_of(const struct module *module, uint32_t buffer)
{
    return is_placed(module) ? module->buffers.items[buffer].place : 0;
}

static uint64_t alignment_of(const struct limiter *limiter, const struct buffer *b)
{
    return MAX(b->alignment, limiter->request.alignment);
}

/* By tensor: whether it cannot be offloaded. That is so for all but state and clonable constants,
 * and for one that the source placed, that several places use, or that a loop, branch or check
 * tests. */
static bool *find_immovable(const struct module *module)
{
    bool *immovable = NEW_ARRAY(bool, module->tensor_count + 1);
    for (uint32_t i = 0; i < module->buffers.count; i++) {
        const struct buffer *b = &module->buffers.items[i];
        if (b->kind != KIND_TEMP)
            immovable[b->tensor] |= b->size == 0 || b->has_home || b->is_global ||
                                    b->is_constant_clone ||
                                    !(b->kind == GKRT_KIND_STATE || is_clonable_constant(b));
    }
    EACH(replica, module->replicas)
        if (module->buffers.items[replica->family].kind != KIND_TEMP)
            immovable[module->buffers.items[replica->family].tensor] = true;
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            uint32_t test = op->control == NONE ? NONE : op_access(module, op, 0)->buffer;
            if (test != NONE && module->buffers.items[test].kind != KIND_TEMP)
                immovable[module->buffers.items[test].tensor] = true;
        }
    return immovable;
}

static void count_traffic(const struct module *module, uint32_t block, double iterations,
                          const struct gk_number *defaults, struct candidate *by_buffer)
{
    EACH(op, module->blocks.items[block].ops) {
        int side = 0;
        EACH_BODY(body, module, op) {
            double own = count_iterations(module, defaults, op, side++);
            count_traffic(module, *body, iterations * MIN(MAX(own, 1), 1e6), defaults, by_buffer);
        }
        for (uint32_t i = 0; i < own_accesses(op); i++) {
            const struct access *access = op_access(module, op, i);
            if (!touches(access) || by_buffer[access->buffer].size == 0)
                continue;
            struct candidate *candidate = &by_buffer[access->buffer];
            const struct buffer *b = &module->buffers.items[access->buffer];
            struct row_range rows = rows_used_by(module, op, access->buffer);
            uint64_t transfer_size =
                b->rank ? b->size / layout_axes(module, b->layout)[rows.axis].extent *
                              (uint64_t)(rows.end - rows.first)
                        : b->size;
            candidate->transfer_size = MAX(candidate->transfer_size, transfer_size);
            candidate->traffic += iterations * (double)(transfer_size + COPY_OVERHEAD_BYTES) *
                                  (access->mode & WRITES ? 2 : 1);
        }
    }
}

/* They are sorted by falling traffic per byte, so the first are the best to keep on the device. */
static candidate_list list_candidates(const struct limiter *limiter, const struct module *module)
{
    struct candidate *by_buffer = NEW_ARRAY(struct candidate, module->buffers.count);
    bool *immovable = find_immovable(module);
    for (uint32_t i = 0; may_spill(limiter) && i < module->buffers.count; i++) {
        const struct buffer *b = &module->buffers.items[i];
        if (b->kind != KIND_TEMP && !immovable[b->tensor] && device_of(module, i) < GKP_MAX_DEVICES)
            by_buffer[i] = (struct candidate){
                i, device_of(module, i), .size = gk_align_up(b->size, alignment_of(limiter, b))};
    }
    for (uint32_t entry = 0; entry < module->entry_count; entry++)
        count_traffic(module, entry, 1, limiter->request.defaults, by_buffer);
    VECTOR(struct keyed) order = {0};
    for (uint32_t i = 0; i < module->buffers.count; i++)
        if (by_buffer[i].size > 0)
            PUSH(order,
                 (struct keyed){
                     ~(uint64_t)MIN(1e6 * by_buffer[i].traffic / (double)by_buffer[i].size, 1e18),
                     i});
    sort_keyed(order.items, order.count);
    candidate_list all = {0};
    EACH(next, order)
        PUSH(all, by_buffer[next->item]);
    free(order.items);
    free(immovable);
    free(by_buffer);
    return all;
}

/* Keeps the candidates whose transfers exceed the threshold, and then all others that fit. Returns
 * the traffic of the rest, or -1 if the first kind do not fit. */
static double fill_room(const candidate_list *all, uint32_t device, uint64_t room,
                        uint64_t threshold, bool *offloaded)
{
    double traffic = 0;
    for (int round = 0; round < 2; round++)
        EACH(candidate, *all) {
            if (candidate->device != device || (candidate->transfer_size > threshold) == round)
                continue;
            if ((offloaded[candidate->buffer] = candidate->size > room) && round == 0)
                return -1;
            room -= offloaded[candidate->buffer] ? 0 : candidate->size;
            traffic += offloaded[candidate->buffer] ? candidate->traffic : 0;
        }
    return traffic;
}

/* Marks in `offloaded`, by buffer, enough of a device's candidates that `room` holds the others,
 * the transfers in flight, and an arena of `reserve`. If no choice does that, it marks them all. */
static void choose_offloaded(const candidate_list *all, uint32_t device, uint64_t room,
                             uint64_t reserve, bool *offloaded)
{
    uint64_t *sizes = NEW_ARRAY(uint64_t, all->count + 1), best = UNLIMITED, left = 0;
    for (size_t i = 0; i < all->count; i++)
        sizes[i] = all->items[i].transfer_size;
    size_t count = sort_distinct(sizes, all->count + 1);
    double least = -1;
    /* Fewer transfers in flight leave the link idle, so they are the last resort. */
    for (uint64_t in_flight = TRANSFERS_IN_FLIGHT; in_flight > 0 && least < 0; in_flight--)
        for (size_t i = count; i > 0; i -= MIN(i, 1 + count / MOST_THRESHOLDS)) {
            uint64_t taken = MIN(reserve, room) + in_flight * sizes[i - 1];
            double traffic =
                taken > room ? -1 : fill_room(all, device, room - taken, sizes[i - 1], offloaded);
            if (traffic < 0 || (least >= 0 && traffic >= least))
                continue;
            least = traffic;
            best = sizes[i - 1];
            left = room - taken;
        }
    fill_room(all, device, left, best, offloaded);
    free(sizes);
}

/* What the runtime allocates on a device for the tensors that are not offloaded. */
static uint64_t tensor_bytes(const struct limiter *limiter, const struct module *module,
                             uint32_t device, const bool *offloaded)
{
    uint64_t bytes = 0, largest = limiter->request.alignment, allocations = 3;
    for (uint32_t i = 0; i < module->buffers.count; i++) {
        const struct buffer *b = &module->buffers.items[i];
        uint64_t alignment = alignment_of(limiter, b);
        largest = MAX(largest, alignment);
        if (b->kind == KIND_TEMP || b->kind == GKRT_KIND_SCALAR || b->size == 0 ||
            device_of(module, i) != device || offloaded[i])
            continue;
        /* A tensor with a larger alignment than the others may need padding before it. */
        bytes += gk_align_up(b->size, limiter->request.alignment) + alignment -
                 limiter->request.alignment;
        bytes = MIN(bytes, 2 * GKP_MAX_BYTES);
        allocations += is_supplied(b);
    }
    return bytes + (largest > DRIVER_ALIGNMENT ? allocations * largest : 0);
}

enum strategy {
    OFFLOAD_NOTHING,
    LEAVE_A_THIRD, /* the arena gets a third of what it needs without rematerialisation */
    LEAVE_ENOUGH,  /* it gets all of that */
    OFFLOAD_ALL
};

struct offloader {
    const struct limiter *limiter;
    const struct module *module;
    uint32_t device_count;
    candidate_list candidates;
    uint64_t needs[GKP_MAX_DEVICES]; /* of the arenas */
    bool *offloaded;                 /* by buffer: the choice at hand */
};

static uint32_t count_devices(const struct module *module)
{
    uint32_t count = 1;
    EACH(buffer, module->buffers)
        if (is_placed(module) && buffer->place < GKP_MAX_DEVICES)
            count = MAX(count, buffer->place + 1U);
    return count;
}

static bool find_needs(struct offloader *o)
{
    struct goal goal = o->limiter->request.goal;
    struct scheduler s = new_scheduler(o->module, &o->limiter->request);
    EACH_ENTRY(entry, o->limiter) {
        schedule_block(&s, entry, least_memory_goal(goal));
        for (uint32_t device = 0; device < GKP_MAX_DEVICES; device++)
            o->needs[device] =
                MIN(MAX(o->needs[device], s.blocks[entry].memory.arenas[device] * goal.in_flight),
                    goal.memory_limit);
    }
    bool ok = !s.has_failed;
    scheduler_free(&s);
    return ok;
}

static void make_choice(struct offloader *o, enum strategy choice)
{
    const struct memory_limits *limits = &o->limiter->limits;
    EACH(candidate, o->candidates)
        o->offloaded[candidate->buffer] = choice != OFFLOAD_NOTHING;
    for (uint32_t device = 0;
         (choice == LEAVE_A_THIRD || choice == LEAVE_ENOUGH) && device < o->device_count;
         device++) {
        uint64_t staying = tensor_bytes(o->limiter, o->module, device, o->offloaded);
        choose_offloaded(&o->candidates, device,
                         limits->device_memory - MIN(limits->device_memory, staying),
                         o->needs[device] / (choice == LEAVE_A_THIRD ? 3 : 1), o->offloaded);
    }
    /* Those that the host has no room for stay after all. */
    uint64_t room = limits->host_memory;
    for (size_t i = o->candidates.count; i-- > 0;) {
        const struct candidate *c = &o->candidates.items[i];
        o->offloaded[c->buffer] &= c->size <= room;
        room -= o->offloaded[c->buffer] ? c->size : 0;
    }
}

/* Rewrites the module for the choice at hand, and gives the arenas what the tensors leave. */
static void apply_choice(const struct offloader *o, struct limiter *l, struct module *module)
{
    uint64_t rooms[GKP_MAX_DEVICES] = {0}, largest = 0, pinned = 0,
             memory = l->limits.device_memory;
    for (uint32_t device = 0; device < o->device_count; device++) {
        uint64_t tensors = l->tensor_bytes[device] = tensor_bytes(l, module, device, o->offloaded);
        l->tensors_fit &= tensors <= memory;
        rooms[device] = MIN(l->arena_limit, memory - MIN(tensors, memory));
        largest = MAX(largest, rooms[device]);
    }
    l->request.goal.memory_limit = largest;
    for (uint32_t device = 0; device < o->device_count; device++)
        l->request.reserved_bytes[device] = largest - rooms[device];
    EACH(candidate, o->candidates)
        pinned += o->offloaded[candidate->buffer] ? candidate->size : 0;
    l->host_room -= l->host_room == UNLIMITED ? 0 : MIN(pinned, l->host_room);
    if (pinned == 0)
        return;
    rewrite_offloaded(module, o->offloaded);
    mark_host_driven(module, NULL);
    analyse_after_rewriting(module);
}

struct trial {
    uint64_t time; /* for a run of each entry, or UNLIMITED if it does not fit */
    bool rematerialises;
};

static struct trial try_choice(const struct offloader *o)
{
    struct limiter l = *o->limiter;
    struct module module = clone_module(o->module);
    struct trial trial = {.time = UNLIMITED};
    l.seeks_least = false;
    apply_choice(o, &l, &module);
    if (l.tensors_fit) {
        struct scheduler s = schedule_entries(&l, &module);
        if (fit_memory(&l, &module, &s) == NONE) {
            trial = (struct trial){0, has_rematerialised_blocks(&module)};
            EACH_ENTRY(entry, &l)
                trial.time += l.request.goal.in_flight > 1 ? s.blocks[entry].memory.interval
                                                           : s.blocks[entry].schedule.length;
        }
        scheduler_free(&s);
    }
    module_free(&module);
    return trial;
}

/* OFFLOAD_ALL is the last resort, so it is not tried. */
static enum strategy find_best_choice(struct offloader *o)
{
    size_t count = o->module->buffers.count;
    bool *before = NEW_ARRAY(bool, count);
    uint64_t shortest = UNLIMITED;
    enum strategy best = OFFLOAD_ALL;
    for (enum strategy choice = OFFLOAD_NOTHING; choice < OFFLOAD_ALL; choice++) {
        make_choice(o, choice);
        if (choice != OFFLOAD_NOTHING && memcmp(o->offloaded, before, count) == 0)
            continue;
        memcpy(before, o->offloaded, count);
        struct trial trial = try_choice(o);
        best = trial.time < shortest ? choice : best;
        shortest = MIN(shortest, trial.time);
        if (best == OFFLOAD_NOTHING && choice == OFFLOAD_NOTHING && !trial.rematerialises)
            break;
    }
    free(before);
    return best;
}

void offload(struct limiter *l, struct module *module)
{
    if (l->limits.device_memory == UNLIMITED || l->request.machine->backend == GKP_HOST)
        return;
    l->steps /= 4; /* the search now runs up to four times */
    struct offloader o = {l, module, count_devices(module), list_candidates(l, module),
                          .offloaded = NEW_ARRAY(bool, module->buffers.count)};
    make_choice(&o, o.candidates.count > 0 && find_needs(&o) ? find_best_choice(&o) : OFFLOAD_ALL);
    apply_choice(&o, l, module);
    free(o.offloaded);
    free(o.candidates.items);
}
