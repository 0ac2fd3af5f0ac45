/* Explains why an entry does not fit its memory limit. */
#include "compiler/base/sort.h"
#include "compiler/passes/memory_limit.h"

enum { BUFFERS_NAMED = 5 };

/* Returns each temporary's live range, as a first position in the order of issue and an end. The
 * range of one that is overwritten in place ends where its successor's begins. */
static struct pair *find_live_ranges(const struct problem *p, const struct schedule *s)
{
    struct pair *ranges = NEW_ARRAY(struct pair, p->temp_count);
    for (uint32_t temp = 0; temp < p->temp_count; temp++) {
        ranges[temp].row = NONE;
        EACH_IN_ROW(user, p->users, temp)
            ranges[temp] = (struct pair){MIN(ranges[temp].row, s->position[*user]),
                                         MAX(ranges[temp].item, s->position[*user] + 1)};
    }
    for (uint32_t temp = 0; temp < p->temp_count; temp++)
        if (p->overwrites[temp] != NONE && s->offset[p->overwrites[temp]] == s->offset[temp])
            ranges[p->overwrites[temp]].item = ranges[temp].row;
    return ranges;
}

/* The message is about the device that needs the most memory. */
static uint8_t fullest_device(const struct limiter *l, const struct memory_plan *memory)
{
    uint8_t fullest = 0;
    for (uint8_t device = 1; device < (uint8_t)GKP_MAX_DEVICES; device++)
        if (memory->arenas[device] + l->tensor_bytes[device] >
            memory->arenas[fullest] + l->tensor_bytes[fullest])
            fullest = device;
    return fullest;
}

static void note_remedies(const struct limiter *l, const struct scheduler *scheduler,
                          const struct schedule *s)
{
    const struct memory_limits *limits = &l->limits;
    struct goal goal = l->request.goal;
    struct diagnostics *d = l->request.diagnostics;
    if (goal.in_flight > 1)
        report_note(d, NULL, "the arena holds %u runs in flight; a lower --in-flight needs less",
                    goal.in_flight);
    else if (s->memory_bound <= goal.memory_limit && l->request.effort < MAX_EFFORT)
        report_note(d, NULL, "a higher --effort may find one that fits");
    if (l->request.machine->backend != GKP_CUDA && !limits->no_spill)
        report_note(d, NULL, "this is the target %s, which has nowhere to spill to",
                    l->request.machine->name);
    else if (limits->host_memory != UNLIMITED && !limits->no_spill)
        report_note(d, NULL, "--host-memory allows it %s to spill to",
                    size_text(limits->host_memory).text);
    if (scheduler->module->replicas.count > 0)
        report_note(
            d, NULL,
            "a device holds whole rows of what it takes from elsewhere, so tiles save memory "
            "only along the first axis");
}

/* Names whichever of the two limits is not met. */
static void report_limit(const struct limiter *l, const struct scheduler *scheduler, uint32_t entry,
                         const struct op *op, uint8_t device)
{
    const char *name = scheduler->module->blocks.items[entry].name;
    uint64_t arena = scheduler->blocks[entry].memory.arenas[device];
    struct text where = {""};
    if (is_placed(scheduler->module))
        snprintf(where.text, sizeof where.text, " on device %u", device);
    bool is_arena = arena > l->arena_limit;
    uint64_t tensors = l->tensor_bytes[device], size = is_arena ? arena : arena + tensors;
    uint64_t limit = is_arena ? l->arena_limit : l->limits.device_memory;
    report_error(l->request.diagnostics, op->location,
                 "entry '%s' does not fit in %s (%llu bytes)%s found%s is %s (%llu bytes), "
                 "with its peak at '%s'",
                 name, size_text(limit).text, (unsigned long long)limit,
                 is_arena ? ": the smallest arena" : " of device memory: the least", where.text,
                 size_text(size).text, (unsigned long long)size, op->name);
    if (!is_arena)
        report_note(l->request.diagnostics, NULL,
                    "that is an arena of %s, and %s of tensors that must stay there",
                    size_text(arena).text, size_text(tensors).text);
}

void report_shortfall(const struct limiter *l, const struct scheduler *scheduler, uint32_t entry)
{
    const struct block *block = &scheduler->module->blocks.items[entry];
    const struct block_problem *input = &scheduler->blocks[entry].input;
    const struct problem *p = &input->problem;
    const struct schedule *s = &scheduler->blocks[entry].schedule;
    uint8_t device = fullest_device(l, &scheduler->blocks[entry].memory);
    if (p->op_count == 0) {
        report_limit(l, scheduler, entry, &(struct op){.name = "the start"}, device);
        return;
    }
    struct pair *ranges = find_live_ranges(p, s);
    for (uint32_t temp = 0; p->place && temp < p->temp_count; temp++)
        ranges[temp].item = p->place[temp] == device ? ranges[temp].item : ranges[temp].row;
    uint64_t *load = NEW_ARRAY(uint64_t, (size_t)p->op_count + 1);
    for (uint32_t temp = 0; temp < p->temp_count; temp++) {
        load[ranges[temp].row] += p->size[temp];
        load[ranges[temp].item] -= p->size[temp];
    }
    uint32_t peak = 0;
    for (uint32_t position = 1; position < p->op_count; position++)
        peak = (load[position] += load[position - 1]) > load[peak] ? position : peak;
    VECTOR(struct keyed) live = {0};
    for (uint32_t temp = 0; temp < p->temp_count; temp++)
        if (ranges[temp].row <= peak && peak < ranges[temp].item)
            PUSH(live, (struct keyed){~p->size[temp], temp});
    sort_keyed(live.items, live.count);

    report_limit(l, scheduler, entry, &block->ops.items[s->order[peak]], device);
    for (size_t i = 0; i < MIN(live.count, BUFFERS_NAMED); i++) {
        const struct buffer *buffer =
            &scheduler->module->buffers.items[input->temp_buffers[live.items[i].item]];
        report_note(l->request.diagnostics, buffer->location, "'%s' is live there and takes %s",
                    buffer->name, size_text(~live.items[i].key).text);
    }
    report_note(l->request.diagnostics, NULL,
                "%zu temporar%s live there, %s in all; no %s needs less than %s", live.count,
                live.count == 1 ? "y is" : "ies are", size_text(load[peak]).text,
                block->is_rematerialised ? "arena" : "order", size_text(s->memory_bound).text);
    note_remedies(l, scheduler, s);
    free(live.items);
    free(load);
    free(ranges);
}
