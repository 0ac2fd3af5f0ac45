/* Builds the problem of remat_sequence.h for one device, from a block and an order of its ops. It
 * finds which temporaries can be restored, by which instruction, and in which window. Restoring a
 * value anywhere in its window gives the same bits.
 *
 * All the ops that write one temporary form its recompute set, which union-find builds. The set
 * makes a new version of everything that it writes. Its window opens once all its ops have run, and
 * closes when something that they read is changed.
 *
 * A family is a buffer with its replicas. A position is an op's index in the order. */
#include "compiler/ir/region_set.h"
#include "compiler/passes/remat.h"

/* Transfers are costed this much higher than their estimate. The link is slower while the GPU is
 * busy, and a transfer that turns out not to be hidden stalls the GPU. */
static const double transfer_margin = 1.5;

struct buffer_info {
    uint32_t value;            /* or NONE */
    uint32_t family;           /* the buffer that it is a replica of, or itself */
    uint32_t writer;           /* the first op that writes it */
    bool is_replica, is_local; /* the second: a temporary of this block and device */
    /* During a scan: */
    uint32_t write, change; /* the nearest write of it, and of a new value to its family */
    /* Of a family: */
    uint32_t stable_from;    /* from here on, no op writes or copies any of it */
    bool has_partial_write;  /* some of it may stay unwritten */
    uint32_t changed;        /* the member that is last given a new value */
    uint32_t latest, before; /* one more than the op that does so, and than the last for another */
};

struct analyser {
    const struct limiter *limiter;
    const struct module *module;
    const struct block_problem *input;
    struct remat_analysis *analysis;
    uint32_t device;
    struct buffer_info *buffers;
    struct op_info {
        uint32_t leader;   /* its parent in the union-find forest */
        uint32_t deadline; /* the last op before which it would still read the same */
        bool is_recomputable;
    } * ops;
    pair_list needs, makes, writes, members;
    VECTOR(struct remat_instruction) instructions;
    VECTOR(struct remat_value) values;
};

#define EACH_USE(access, a, op)          \
    EACH_ACCESS(access, (a)->module, op) \
        if (touches(access))

static const struct op *op_at(const struct analyser *a, uint32_t position)
{
    return &a->module->blocks.items[EXTRACTED_BLOCK].ops.items[a->analysis->order[position]];
}

/* An op leaves its counters at 0, as it found them, so they count as only read. */
static bool is_written(const struct analyser *a, const struct op *op, const struct access *access)
{
    return (access->mode & WRITES) &&
           (op->kind == FILL_OP || !a->module->buffers.items[access->buffer].is_counters);
}

static bool is_on_device(const struct analyser *a, uint8_t place)
{
    return !is_placed(a->module) || place == a->device;
}

static void find_values(struct analyser *a)
{
    const struct problem *p = &a->input->problem;
    for (uint32_t i = 0; i < a->module->buffers.count; i++)
        a->buffers[i] = (struct buffer_info){NONE, i, NONE, .write = NONE, .change = NONE};
    EACH(replica, a->module->replicas)
        if (replica->entry == a->module->blocks.items[EXTRACTED_BLOCK].entry) {
            a->buffers[replica->buffer].family = replica->family;
            a->buffers[replica->buffer].is_replica = true;
        }
    for (uint32_t temp = 0; temp < p->temp_count; temp++) {
        uint32_t buffer = a->input->temp_buffers[temp];
        a->buffers[buffer].is_local = is_on_device(a, a->module->buffers.items[buffer].place);
        if (!a->buffers[buffer].is_local || row_length(p->users, temp) == 1)
            continue;
        a->buffers[buffer].value = (uint32_t)a->values.count;
        PUSH(a->values, (struct remat_value){p->size[temp], NONE, NONE});
        PUSH(a->analysis->buffers, buffer);
    }
}

static uint32_t leader_of(struct analyser *a, uint32_t position)
{
    while (a->ops[position].leader != position)
        position = a->ops[position].leader = a->ops[a->ops[position].leader].leader;
    return position;
}

static void unite(struct analyser *a, uint32_t x, uint32_t y)
{
    x = leader_of(a, x);
    y = leader_of(a, y);
    a->ops[MAX(x, y)].leader = MIN(x, y);
}

static bool is_recomputable(const struct analyser *a, const struct op *op)
{
    const struct memory_limits *options = &a->limiter->limits;
    bool is_upload = is_placed(a->module) && op->stream_class == GKP_UPLOAD_STREAM;
    bool is_recomputable = op->kind <= FILL_OP && !op->effect && !op->is_unrepeatable &&
                           is_on_device(a, op->place) &&
                           !(is_upload ? options->no_spill : options->no_recompute);
    EACH_USE(access, a, op) {
        const struct buffer *b = &a->module->buffers.items[access->buffer];
        const struct buffer_info *info = &a->buffers[access->buffer];
        if (b->kind == KIND_TEMP && b->size == 0)
            continue;
        if (is_written(a, op, access))
            is_recomputable &=
                info->is_local && !b->is_counters && (!info->is_replica || op->is_coherence_copy);
        else if (op->is_coherence_copy)
            is_recomputable &= b->kind == GKRT_KIND_INPUT || b->kind == GKRT_KIND_CONST;
        else if (b->kind == KIND_TEMP && b->block == EXTRACTED_BLOCK)
            is_recomputable &= info->is_local || b->place >= GKP_ON_HOST;
    }
    return is_recomputable;
}

static void describe_temporaries(struct analyser *a, uint32_t position,
                                 struct remat_instruction *instruction)
{
    const struct problem *p = &a->input->problem;
    EACH_IN_ROW(temp, p->uses, a->analysis->order[position]) {
        const struct buffer_info *info = &a->buffers[a->input->temp_buffers[*temp]];
        if (info->is_local && info->value == NONE)
            instruction->scratch += p->size[*temp];
        if (info->is_local && info->writer == position && p->overwrites[*temp] != NONE)
            instruction->overwritten =
                a->buffers[a->input->temp_buffers[p->overwrites[*temp]]].value;
        if (info->value != NONE)
            PUSH(*(info->writer == position ? &a->makes : &a->needs),
                 (struct pair){position, info->value});
    }
}

static void record_write(struct analyser *a, uint32_t position, const struct access *access)
{
    const struct op *op = op_at(a, position);
    struct buffer_info *info = &a->buffers[access->buffer], *family = &a->buffers[info->family];
    info->writer = MIN(info->writer, position);
    info->write = position;
    family->change = op->is_coherence_copy ? family->change : position;
    family->stable_from = position + 1;
    family->has_partial_write |= access->uncertain;
    if (info->value == NONE)
        return;
    PUSH(a->writes, (struct pair){position, info->value});
    unite(a, position, info->writer);
}

/* One more than the last op so far that a copy from this buffer must follow. */
static uint32_t end_of_writes(const struct analyser *a, uint32_t buffer)
{
    const struct buffer_info *info = &a->buffers[buffer];
    return MAX(info->write + 1, a->buffers[info->family].change + 1);
}

static void describe_op(struct analyser *a, uint32_t position)
{
    const struct op *op = op_at(a, position);
    bool is_copy = is_placed(a->module) && op->stream_class != GKP_COMPUTE_STREAM;
    struct remat_instruction instruction = {
        .first = is_copy ? end_of_writes(a, op_access(a->module, op, 1)->buffer) : 0,
        .overwritten = NONE};
    a->ops[position] =
        (struct op_info){position, a->analysis->problem.op_count, is_recomputable(a, op)};
    EACH_USE(access, a, op) {
        struct buffer_info *info = &a->buffers[access->buffer], *family = &a->buffers[info->family];
        if ((access->mode & WRITES) && !op->is_coherence_copy) {
            family->before = family->changed == access->buffer ? family->before : family->latest;
            family->latest = position + 1;
            family->changed = access->buffer;
        }
        if (is_written(a, op, access))
            record_write(a, position, access);
        else if (info->is_replica && (op->is_coherence_copy || has_bodies(op)))
            family->stable_from = position + 1;
        if (info->value != NONE && info->writer == NONE)
            record_write(a, position, access);
    }
    size_t made = a->makes.count, needed = a->needs.count;
    describe_temporaries(a, position, &instruction);
    /* A new value in a replica makes the others stale, so such an upload cannot start early. */
    instruction.is_upload =
        is_copy && op->stream_class == GKP_UPLOAD_STREAM && is_on_device(a, op->place) &&
        (op->is_coherence_copy || !a->buffers[op_access(a->module, op, 0)->buffer].is_replica) &&
        a->makes.count == made + 1 && a->needs.count == needed;
    if (is_on_device(a, op->place) && !(is_copy && op->stream_class == GKP_DOWNLOAD_STREAM))
        instruction.cost = a->input->problem.cost[a->analysis->order[position]];
    PUSH(a->instructions, instruction);
}

/* The scan goes backwards, so `write` and `change` are the next such ops. */
static void find_deadlines(struct analyser *a)
{
    for (size_t i = 0; i < a->module->buffers.count; i++)
        a->buffers[i].write = a->buffers[i].change = NONE;
    for (uint32_t position = a->analysis->problem.op_count; position-- > 0;) {
        const struct op *op = op_at(a, position);
        struct op_info *own = &a->ops[position];
        EACH_USE(access, a, op) {
            const struct buffer_info *info = &a->buffers[access->buffer];
            bool is_made =
                info->value != NONE && leader_of(a, info->writer) == leader_of(a, position);
            if (!is_written(a, op, access) && !is_made)
                own->deadline =
                    MIN(own->deadline, MIN(info->write, a->buffers[info->family].change));
        }
        EACH_USE(access, a, op) {
            struct buffer_info *info = &a->buffers[access->buffer];
            info->write = is_written(a, op, access) ? position : info->write;
            if (is_written(a, op, access) && !op->is_coherence_copy)
                a->buffers[info->family].change = position;
        }
    }
}

static void add_recompute_set(struct analyser *a, const uint32_t *first, const uint32_t *end,
                              struct csr needs, struct csr makes)
{
    uint32_t number = (uint32_t)a->instructions.count;
    struct remat_instruction instruction = {.last = NONE, .overwritten = NONE, .is_optional = true};
    bool is_recomputable = true, makes_value = false;
    for (const uint32_t *op = first; op < end; op++) {
        instruction.cost += a->instructions.items[*op].cost;
        instruction.scratch = MAX(instruction.scratch, a->instructions.items[*op].scratch);
        instruction.first = MAX(instruction.first, *op + 1);
        instruction.last = MIN(instruction.last, a->ops[*op].deadline);
        is_recomputable &= a->ops[*op].is_recomputable;
        EACH_IN_ROW(value, makes, *op) {
            const struct buffer_info *info = &a->buffers[a->analysis->buffers.items[*value]];
            instruction.first = MAX(instruction.first, a->buffers[info->family].stable_from);
            makes_value = true;
        }
    }
    if (!is_recomputable || !makes_value || instruction.first > instruction.last)
        return;
    if (end - first == 1) {
        instruction.overwritten = a->instructions.items[*first].overwritten;
        instruction.is_upload = a->instructions.items[*first].is_upload;
    }
    for (const uint32_t *op = first; op < end; op++) {
        a->instructions.items[*op].is_optional = true;
        PUSH(a->members, (struct pair){number, *op});
        EACH_IN_ROW(value, makes, *op) {
            a->values.items[*value].recompute_set = number;
            PUSH(a->makes, (struct pair){number, *value});
            PUSH(a->writes, (struct pair){number, *value});
        }
        EACH_IN_ROW(value, needs, *op)
            if (a->values.items[*value].recompute_set != number)
                PUSH(a->needs, (struct pair){number, *value});
    }
    PUSH(a->instructions, instruction);
}

static void add_recompute_sets(struct analyser *a)
{
    uint32_t count = a->analysis->problem.op_count, values = (uint32_t)a->values.count;
    pair_list pairs = {0};
    for (uint32_t op = 0; op < count; op++)
        PUSH(pairs, (struct pair){leader_of(a, op), op});
    struct csr groups = csr_from_pairs(&pairs, count, count),
               needs = csr_from_pairs(&a->needs, count, values),
               makes = csr_from_pairs(&a->makes, count, values);
    for (uint32_t op = 0; op < count; op++)
        add_recompute_set(a, groups.items + groups.start[op], groups.items + groups.start[op + 1],
                          needs, makes);
    csr_free(&groups);
    csr_free(&needs);
    csr_free(&makes);
    free(pairs.items);
}

/* A spill copies all of a buffer, so all of it must have been written. Returns the first position
 * at which that is so, or NONE. */
static uint32_t find_fully_written(struct analyser *a, uint32_t value, struct csr writers,
                                   struct region_set *written)
{
    uint32_t buffer = a->analysis->buffers.items[value];
    int64_t whole[MAX_COORDS], both[MAX_COORDS];
    regions_clear(written, whole_box(a->module, buffer, whole));
    uint64_t missing = box_cells(whole, written->coord_count);
    EACH_IN_ROW(position, writers, value)
        EACH_USE(access, a, op_at(a, *position)) {
            if (access->buffer != buffer || !(access->mode & WRITES) || access->uncertain)
                continue;
            const int64_t *box = access_box(a->module, access, whole);
            regions_overlapping(written, box);
            EACH(region, written->found) {
                intersect_boxes(box, regions_box(written, *region), written->coord_count, both);
                missing += box_cells(both, written->coord_count);
            }
            if ((missing -= box_cells(box, written->coord_count)) == 0)
                return *position + 1;
            regions_add(written, box, 0);
        }
    return NONE;
}

/* Once its family is stable, a replica can be spilled like any temporary, unless it may be
 * stale. */
static bool may_be_stale(const struct analyser *a, uint32_t buffer)
{
    const struct buffer_info *info = &a->buffers[buffer], *family = &a->buffers[info->family];
    uint32_t changed_elsewhere = family->changed == buffer ? family->before : family->latest;
    return family->has_partial_write || changed_elsewhere > info->writer;
}

static void add_fetches(struct analyser *a)
{
    uint32_t count = (uint32_t)a->values.count, ops = a->analysis->problem.op_count;
    pair_list pairs = {0};
    EACH(write, a->writes)
        if (write->row < ops)
            PUSH(pairs, (struct pair){write->item, write->row});
    struct csr writers = csr_from_pairs(&pairs, count, ops);
    struct region_set written = {0};
    for (uint32_t value = 0; value < count; value++) {
        uint32_t buffer = a->analysis->buffers.items[value],
                 number = (uint32_t)a->instructions.count;
        const struct buffer_info *info = &a->buffers[buffer];
        const struct buffer *b = &a->module->buffers.items[buffer];
        uint32_t first = find_fully_written(a, value, writers, &written);
        if (first == NONE || b->is_counters || (info->is_replica && may_be_stale(a, buffer)))
            continue;
        a->values.items[value].fetch = number;
        PUSH(a->makes, (struct pair){number, value});
        PUSH(a->writes, (struct pair){number, value});
        PUSH(a->instructions,
             (struct remat_instruction){
                 estimate_transfer(a->limiter->request.machine, transfer_margin * (double)b->size,
                                   false),
                 .first = MAX(first, info->is_replica ? a->buffers[info->family].stable_from : 0),
                 .last = ops, .overwritten = NONE, .is_optional = true, .is_upload = true});
    }
    regions_free(&written);
    csr_free(&writers);
    free(pairs.items);
}

void analyse_for_remat(const struct limiter *limiter, const struct scheduler *scheduler,
                       uint32_t device, const uint32_t *order, struct remat_analysis *analysis)
{
    const struct module *module = scheduler->module;
    const struct block_problem *input = &scheduler->blocks[EXTRACTED_BLOCK].input;
    uint32_t count = input->problem.op_count;
    struct remat_problem *problem = &analysis->problem;
    *analysis = (struct remat_analysis){{count, .host_limit = limiter->host_room},
                                        .order = NEW_ARRAY(uint32_t, count)};
    struct analyser a = {limiter, module, input, analysis, .device = device};
    a.buffers = NEW_ARRAY(struct buffer_info, module->buffers.count);
    a.ops = NEW_ARRAY(struct op_info, count);
    for (uint32_t taken = 0; taken < count; order++)
        if (*order < count)
            analysis->order[taken++] = *order;
    find_values(&a);
    for (uint32_t position = 0; position < count; position++)
        describe_op(&a, position);
    find_deadlines(&a);
    add_recompute_sets(&a);
    problem->first_fetch = (uint32_t)a.instructions.count;
    if (may_spill(limiter) && limiter->host_room > 0)
        add_fetches(&a);
    problem->instruction_count = (uint32_t)a.instructions.count;
    problem->value_count = (uint32_t)a.values.count;
    problem->instructions = a.instructions.items;
    problem->values = a.values.items;
    problem->needs = csr_from_pairs(&a.needs, problem->instruction_count, problem->value_count);
    problem->makes = csr_from_pairs(&a.makes, problem->instruction_count, problem->value_count);
    problem->writes = csr_from_pairs(&a.writes, problem->instruction_count, problem->value_count);
    analysis->members = csr_from_pairs(&a.members, problem->instruction_count, count);
    free(a.needs.items);
    free(a.makes.items);
    free(a.writes.items);
    free(a.members.items);
    free(a.buffers);
    free(a.ops);
}

void remat_analysis_free(struct remat_analysis *analysis)
{
    free(analysis->problem.instructions);
    free(analysis->problem.values);
    csr_free(&analysis->problem.needs);
    csr_free(&analysis->problem.makes);
    csr_free(&analysis->problem.writes);
    csr_free(&analysis->members);
    free(analysis->order);
    free(analysis->buffers.items);
}
