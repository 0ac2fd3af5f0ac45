/* Reads from a block which temporaries of a device can be restored, how, and where.
 *
 * The ops that write one temporary belong together, as its *recipe*, which makes all that they
 * write anew. It may run once they all have, and until something that they read is changed. */
#include "compiler/ir/regions.h"
#include "compiler/passes/remat.h"

/* A link is slower while the GPU is busy, and a transfer that is not hidden after all stalls it. */
static const double caution = 1.5;

/* By buffer. Positions are the model's ops. */
struct record {
    uint32_t value;                  /* or NONE */
    uint32_t family;                 /* the buffer that it is a mirror of, or itself */
    uint32_t writer;                 /* the first */
    bool is_in_replica_list, is_own; /* the latter for a temporary of this block and device */
    /* As the ops are gone through: */
    uint32_t write, change; /* the nearest op to write it; to give any of its family a new value */
    /* Of a family: */
    uint32_t settled; /* no op from here on writes or refreshes any of it */
    bool has_doubts;  /* some of it may stay unwritten */
};

struct surveyor {
    const struct limiter *limiter;
    const struct module *module;
    const struct block_problem *input;
    struct remat_analysis *analysis;
    uint32_t device;
    struct record *records;
    struct sketch {
        uint32_t leader;   /* towards the first op of its recipe */
        uint32_t deadline; /* the last op before which it would still read the same */
        bool is_pure;
    } * sketches;
    pair_list needs, makes, writes, members;
    VECTOR(struct remat_instruction) instructions;
    VECTOR(struct remat_value) values;
};

#define EACH_USE(access, s, op)                                             \
    for (const struct access *access = op_access((s)->module, op, 0),       \
                             *access##_end = access + (op)->accesses.count; \
         access < access##_end; access++)                                   \
        if (touches(access))

static const struct op *op_at(const struct surveyor *s, uint32_t position)
{
    return &s->module->blocks.items[EXTRACTED_BLOCK].ops.items[s->analysis->order[position]];
}

/* Counters are 0 again once an op is over, so they count as read. */
static bool is_written(const struct surveyor *s, const struct op *op, const struct access *access)
{
    return (access->mode & WRITES) &&
           (op->kind == FILL_OP || !s->module->buffers.items[access->buffer].is_counters);
}

static bool is_here(const struct surveyor *s, uint8_t place)
{
    return !is_placed(s->module) || place == s->device;
}

static void find_values(struct surveyor *s)
{
    const struct problem *p = &s->input->problem;
    for (uint32_t i = 0; i < s->module->buffers.count; i++)
        s->records[i] = (struct record){NONE, i, NONE, .write = NONE, .change = NONE};
    EACH(replica, s->module->replicas)
        if (replica->entry == s->module->blocks.items[EXTRACTED_BLOCK].entry) {
            s->records[replica->buffer].family = replica->family;
            s->records[replica->buffer].is_in_replica_list = true;
        }
    for (uint32_t temp = 0; temp < p->temp_count; temp++) {
        uint32_t buffer = s->input->temp_buffers[temp];
        s->records[buffer].is_own = is_here(s, s->module->buffers.items[buffer].place);
        if (!s->records[buffer].is_own || row_length(p->users, temp) == 1)
            continue;
        s->records[buffer].value = (uint32_t)s->values.count;
        PUSH(s->values, (struct remat_value){p->size[temp], NONE, NONE});
        PUSH(s->analysis->buffers, buffer);
    }
}

static uint32_t leader_of(struct surveyor *s, uint32_t position)
{
    while (s->sketches[position].leader != position)
        position = s->sketches[position].leader = s->sketches[s->sketches[position].leader].leader;
    return position;
}

static void join(struct surveyor *s, uint32_t a, uint32_t b)
{
    a = leader_of(s, a);
    b = leader_of(s, b);
    s->sketches[MAX(a, b)].leader = MIN(a, b);
}

static bool is_pure(const struct surveyor *s, const struct op *op)
{
    const struct memory_limits *options = &s->limiter->limits;
    bool is_upload = is_placed(s->module) && op->stream_class == GKP_UPLOAD_STREAM;
    bool is_pure = op->kind <= FILL_OP && !op->effect && !op->is_unrepeatable &&
                   is_here(s, op->place) &&
                   !(is_upload ? options->no_spill : options->no_recompute);
    EACH_USE(access, s, op)
    {
        const struct buffer *b = &s->module->buffers.items[access->buffer];
        const struct record *r = &s->records[access->buffer];
        if (b->kind == KIND_TEMP && b->size == 0)
            continue;
        if (is_written(s, op, access))
            is_pure &=
                r->is_own && !b->is_counters && (!r->is_in_replica_list || op->is_coherence_copy);
        else if (op->is_coherence_copy)
            is_pure &= b->kind == GKRT_KIND_INPUT || b->kind == GKRT_KIND_CONST;
        else if (b->kind == KIND_TEMP && b->block == EXTRACTED_BLOCK)
            is_pure &= r->is_own || b->place >= GKP_ON_HOST;
    }
    return is_pure;
}

static void describe_temporaries(struct surveyor *s, uint32_t position,
                                 struct remat_instruction *instruction)
{
    const struct problem *p = &s->input->problem;
    EACH_IN_ROW(temp, p->uses, s->analysis->order[position]) {
        const struct record *r = &s->records[s->input->temp_buffers[*temp]];
        if (r->is_own && r->value == NONE)
            instruction->scratch += p->size[*temp];
        if (r->is_own && r->writer == position && p->overwrites[*temp] != NONE)
            instruction->overwritten =
                s->records[s->input->temp_buffers[p->overwrites[*temp]]].value;
        if (r->value != NONE)
            PUSH(*(r->writer == position ? &s->makes : &s->needs),
                 (struct pair){position, r->value});
    }
}

static void follow_write(struct surveyor *s, uint32_t position, const struct access *access)
{
    const struct op *op = op_at(s, position);
    struct record *r = &s->records[access->buffer], *family = &s->records[r->family];
    r->writer = MIN(r->writer, position);
    r->write = position;
    family->change = op->is_coherence_copy ? family->change : position;
    family->settled = position + 1;
    family->has_doubts |= access->uncertain;
    if (r->value == NONE)
        return;
    PUSH(s->writes, (struct pair){position, r->value});
    join(s, position, r->writer);
}

/* One more than the last op so far that a copy from this buffer must follow. */
static uint32_t end_of_writes(const struct surveyor *s, uint32_t buffer)
{
    const struct record *r = &s->records[buffer];
    return MAX(r->write + 1, s->records[r->family].change + 1);
}

static void follow_op(struct surveyor *s, uint32_t position)
{
    const struct op *op = op_at(s, position);
    bool is_copy = is_placed(s->module) && op->stream_class != GKP_COMPUTE_STREAM;
    struct remat_instruction instruction = {
        .first = is_copy ? end_of_writes(s, op_access(s->module, op, 1)->buffer) : 0,
        .overwritten = NONE};
    s->sketches[position] =
        (struct sketch){position, s->analysis->problem.op_count, is_pure(s, op)};
    EACH_USE(access, s, op)
    {
        struct record *r = &s->records[access->buffer];
        if (is_written(s, op, access))
            follow_write(s, position, access);
        else if (r->is_in_replica_list && (op->is_coherence_copy || has_bodies(op)))
            s->records[r->family].settled = position + 1;
        if (r->value != NONE && r->writer == NONE)
            follow_write(s, position, access);
    }
    size_t made = s->makes.count, needed = s->needs.count;
    describe_temporaries(s, position, &instruction);
    /* A new value for a mirror makes the others stale, so that cannot come early. */
    instruction.is_upload = is_copy && op->stream_class == GKP_UPLOAD_STREAM &&
                            is_here(s, op->place) &&
                            (op->is_coherence_copy ||
                             !s->records[op_access(s->module, op, 0)->buffer].is_in_replica_list) &&
                            s->makes.count == made + 1 && s->needs.count == needed;
    if (is_here(s, op->place) && !(is_copy && op->stream_class == GKP_DOWNLOAD_STREAM))
        instruction.cost = s->input->problem.cost[s->analysis->order[position]];
    PUSH(s->instructions, instruction);
}

/* Going backwards, `write` and `change` are the next ones. */
static void find_deadlines(struct surveyor *s)
{
    for (size_t i = 0; i < s->module->buffers.count; i++)
        s->records[i].write = s->records[i].change = NONE;
    for (uint32_t position = s->analysis->problem.op_count; position-- > 0;) {
        const struct op *op = op_at(s, position);
        struct sketch *sketch = &s->sketches[position];
        EACH_USE(access, s, op)
        {
            const struct record *r = &s->records[access->buffer];
            bool is_made = r->value != NONE && leader_of(s, r->writer) == leader_of(s, position);
            if (!is_written(s, op, access) && !is_made)
                sketch->deadline =
                    MIN(sketch->deadline, MIN(r->write, s->records[r->family].change));
        }
        EACH_USE(access, s, op)
        {
            struct record *r = &s->records[access->buffer];
            r->write = is_written(s, op, access) ? position : r->write;
            if (is_written(s, op, access) && !op->is_coherence_copy)
                s->records[r->family].change = position;
        }
    }
}

static void add_recompute_set(struct surveyor *s, const uint32_t *first, const uint32_t *end,
                              struct csr needs, struct csr makes)
{
    uint32_t number = (uint32_t)s->instructions.count;
    struct remat_instruction instruction = {.last = NONE, .overwritten = NONE, .is_optional = true};
    bool is_pure = true, is_of_use = false;
    for (const uint32_t *op = first; op < end; op++) {
        instruction.cost += s->instructions.items[*op].cost;
        instruction.scratch = MAX(instruction.scratch, s->instructions.items[*op].scratch);
        instruction.first = MAX(instruction.first, *op + 1);
        instruction.last = MIN(instruction.last, s->sketches[*op].deadline);
        is_pure &= s->sketches[*op].is_pure;
        EACH_IN_ROW(value, makes, *op) {
            const struct record *r = &s->records[s->analysis->buffers.items[*value]];
            instruction.first = MAX(instruction.first, s->records[r->family].settled);
            is_of_use = true;
        }
    }
    if (!is_pure || !is_of_use || instruction.first > instruction.last)
        return;
    if (end - first == 1) {
        instruction.overwritten = s->instructions.items[*first].overwritten;
        instruction.is_upload = s->instructions.items[*first].is_upload;
    }
    for (const uint32_t *op = first; op < end; op++) {
        s->instructions.items[*op].is_optional = true;
        PUSH(s->members, (struct pair){number, *op});
        EACH_IN_ROW(value, makes, *op) {
            s->values.items[*value].recompute_set = number;
            PUSH(s->makes, (struct pair){number, *value});
            PUSH(s->writes, (struct pair){number, *value});
        }
        EACH_IN_ROW(value, needs, *op)
            if (s->values.items[*value].recompute_set != number)
                PUSH(s->needs, (struct pair){number, *value});
    }
    PUSH(s->instructions, instruction);
}

static void add_recompute_sets(struct surveyor *s)
{
    uint32_t count = s->analysis->problem.op_count, values = (uint32_t)s->values.count;
    pair_list pairs = {0};
    for (uint32_t op = 0; op < count; op++)
        PUSH(pairs, (struct pair){leader_of(s, op), op});
    struct csr groups = csr_from_pairs(&pairs, count, count),
               needs = csr_from_pairs(&s->needs, count, values),
               makes = csr_from_pairs(&s->makes, count, values);
    for (uint32_t op = 0; op < count; op++)
        add_recompute_set(s, groups.items + groups.start[op], groups.items + groups.start[op + 1],
                          needs, makes);
    csr_free(&groups);
    csr_free(&needs);
    csr_free(&makes);
    free(pairs.items);
}

/* A spill copies all of a buffer, so all must have been written. Returns the op after that, or
 * NONE. */
static uint32_t find_whole(struct surveyor *s, uint32_t value, struct csr writers,
                           struct region_set *written)
{
    uint32_t buffer = s->analysis->buffers.items[value];
    int64_t whole[2 * GKRT_MAX_RANK];
    uint64_t covered = 0;
    regions_clear(written, whole_box(s->module, buffer, whole));
    EACH_IN_ROW(position, writers, value)
        EACH_USE(access, s, op_at(s, *position))
        {
            if (access->buffer != buffer || !(access->mode & WRITES) || access->uncertain)
                continue;
            const int64_t *box = access_box(s->module, access, whole);
            regions_overlapping(written, box);
            covered += regions_cells(written, box) - regions_cover(written, box);
            if (covered == regions_cells(written, whole))
                return *position + 1;
            regions_add(written, box, 0);
        }
    return NONE;
}

/* A mirror is an ordinary temporary from where its family is settled, unless it may be stale. */
static bool may_be_stale(const struct surveyor *s, uint32_t buffer, const uint32_t *last_change)
{
    const struct record *r = &s->records[buffer];
    return s->records[r->family].has_doubts || last_change[buffer] > r->writer;
}

/* By mirror: one more than the last op that gives another of its family a new value. */
static uint32_t *find_changes_elsewhere(const struct surveyor *s)
{
    size_t count = s->module->buffers.count;
    uint32_t *latest = NEW_ARRAY(uint32_t, count), *before = NEW_ARRAY(uint32_t, count),
             *changed = NEW_ARRAY(uint32_t, count), *found = NEW_ARRAY(uint32_t, count);
    for (uint32_t position = 0; position < s->analysis->problem.op_count; position++)
        EACH_USE(access, s, op_at(s, position))
        {
            uint32_t family = s->records[access->buffer].family;
            if (!(access->mode & WRITES) || op_at(s, position)->is_coherence_copy)
                continue;
            before[family] = changed[family] == access->buffer ? before[family] : latest[family];
            latest[family] = position + 1;
            changed[family] = access->buffer;
        }
    for (uint32_t i = 0; i < count; i++)
        found[i] = (changed[s->records[i].family] == i ? before : latest)[s->records[i].family];
    free(latest);
    free(before);
    free(changed);
    return found;
}

static void add_fetches(struct surveyor *s)
{
    uint32_t count = (uint32_t)s->values.count, ops = s->analysis->problem.op_count;
    pair_list pairs = {0};
    EACH(write, s->writes)
        if (write->row < ops)
            PUSH(pairs, (struct pair){write->item, write->row});
    struct csr writers = csr_from_pairs(&pairs, count, ops);
    struct region_set written = {0};
    uint32_t *last_change = find_changes_elsewhere(s);
    for (uint32_t value = 0; value < count; value++) {
        uint32_t buffer = s->analysis->buffers.items[value],
                 number = (uint32_t)s->instructions.count;
        const struct record *r = &s->records[buffer];
        const struct buffer *b = &s->module->buffers.items[buffer];
        uint32_t first = find_whole(s, value, writers, &written);
        if (first == NONE || b->is_counters ||
            (r->is_in_replica_list && may_be_stale(s, buffer, last_change)))
            continue;
        s->values.items[value].fetch = number;
        PUSH(s->makes, (struct pair){number, value});
        PUSH(s->writes, (struct pair){number, value});
        PUSH(s->instructions,
             (struct remat_instruction){
                 estimate_transfer(s->limiter->request.machine, caution * (double)b->size, false),
                 .first = MAX(first, r->is_in_replica_list ? s->records[r->family].settled : 0),
                 .last = ops, .overwritten = NONE, .is_optional = true, .is_upload = true});
    }
    free(last_change);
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
    struct remat_problem *m = &analysis->problem;
    *analysis = (struct remat_analysis){{count, .host_limit = limiter->host_room},
                                        .order = NEW_ARRAY(uint32_t, count)};
    struct surveyor s = {limiter,
                         module,
                         input,
                         analysis,
                         device,
                         NEW_ARRAY(struct record, module->buffers.count),
                         .sketches = NEW_ARRAY(struct sketch, count)};
    for (uint32_t taken = 0; taken < count; order++)
        if (*order < count)
            analysis->order[taken++] = *order;
    find_values(&s);
    for (uint32_t position = 0; position < count; position++)
        follow_op(&s, position);
    find_deadlines(&s);
    add_recompute_sets(&s);
    m->first_fetch = (uint32_t)s.instructions.count;
    if (may_spill(limiter) && limiter->host_room > 0)
        add_fetches(&s);
    m->instruction_count = (uint32_t)s.instructions.count;
    m->value_count = (uint32_t)s.values.count;
    m->instructions = s.instructions.items;
    m->values = s.values.items;
    m->needs = csr_from_pairs(&s.needs, m->instruction_count, m->value_count);
    m->makes = csr_from_pairs(&s.makes, m->instruction_count, m->value_count);
    m->writes = csr_from_pairs(&s.writes, m->instruction_count, m->value_count);
    analysis->members = csr_from_pairs(&s.members, m->instruction_count, count);
    free(s.needs.items);
    free(s.makes.items);
    free(s.writes.items);
    free(s.members.items);
    free(s.records);
    free(s.sketches);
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
