/* Finds dead ops by reference counting on whole temporaries. A round of liveness analysis drops a
 * write in a body only after its readers have gone, so a long dead chain through or around loops
 * would take a round for each op. This finds such a chain in one go. It ignores regions, so it may
 * keep an op that liveness.c would drop. Ops are numbered in source order across all blocks. */
#include "compiler/base/sort.h"
#include "compiler/ir/dataflow.h"

struct counted_op {
    const struct op *op;
    uint32_t block, parent; /* the loop or branch that it is in, or NONE */
    uint32_t references;    /* its effect, writes that may be read, and ops in its bodies */
};

struct chains {
    const struct module *module;
    VECTOR(struct counted_op) ops;
    pair_list reads;
    VECTOR(struct keyed) writes; /* the key is a buffer, and then the first op that may read it */
    struct csr readers;
    uint32_t *reader_ends, *write_ends; /* by buffer: just past those that still count */
    index_list dead;
};

/* Returns the next op, or the outermost loop that carries the temporary between iterations. */
static uint32_t first_possible_reader(const struct chains *c, uint32_t writer,
                                      const struct buffer *temp)
{
    const struct counted_op *ops = c->ops.items;
    uint32_t first = writer + 1;
    for (uint32_t i = writer; ops[i].block != temp->block && ops[i].parent != NONE;) {
        i = ops[i].parent;
        first = ops[i].op->kind == LOOP_OP ? i : first;
    }
    return first;
}

static void list_ops(struct chains *c, uint32_t block, uint32_t parent)
{
    EACH(op, c->module->blocks.items[block].ops) {
        uint32_t number = (uint32_t)c->ops.count;
        PUSH(c->ops, (struct counted_op){op, block, parent, op->effect});
        if (parent != NONE)
            c->ops.items[parent].references++;
        for (uint32_t i = 0; i < own_accesses(op); i++) {
            const struct access *access = op_access(c->module, op, i);
            if (!touches(access))
                continue;
            const struct buffer *b = &c->module->buffers.items[access->buffer];
            if (access->mode & READS)
                PUSH(c->reads, (struct pair){access->buffer, number});
            c->ops.items[number].references += (access->mode & WRITES) != 0;
            if ((access->mode & WRITES) && b->kind == KIND_TEMP)
                PUSH(c->writes, (struct keyed){(uint64_t)access->buffer << 32 |
                                                   first_possible_reader(c, number, b),
                                               number});
        }
        EACH_BODY(body, c->module, op)
            list_ops(c, *body, number);
    }
}

static void drop_reference(struct chains *c, uint32_t op)
{
    if (--c->ops.items[op].references == 0)
        PUSH(c->dead, op);
}

/* Drops the references of the writes that the buffer's last live reader cannot see. */
static void release_writes(struct chains *c, uint32_t buffer)
{
    uint32_t *end = &c->reader_ends[buffer], first = c->readers.start[buffer];
    while (*end > first && c->ops.items[c->readers.items[*end - 1]].references == 0)
        --*end;
    uint64_t unseen = (uint64_t)buffer << 32 | (*end > first ? c->readers.items[*end - 1] + 1 : 0);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an end above 0 is that of a write */
    for (end = &c->write_ends[buffer]; *end > 0 && c->writes.items[*end - 1].key >= unseen; --*end)
        drop_reference(c, c->writes.items[*end - 1].item);
}

static void release_all(struct chains *c)
{
    for (uint32_t i = 0; i < c->ops.count; i++)
        if (c->ops.items[i].references == 0)
            PUSH(c->dead, i);
    for (uint32_t buffer = 0; buffer < c->module->buffers.count; buffer++)
        release_writes(c, buffer);
    while (c->dead.count > 0) {
        struct counted_op dead = c->ops.items[c->dead.items[--c->dead.count]];
        for (uint32_t i = 0; i < own_accesses(dead.op); i++)
            if (touches(op_access(c->module, dead.op, i)))
                release_writes(c, op_access(c->module, dead.op, i)->buffer);
        if (dead.parent != NONE)
            drop_reference(c, dead.parent);
    }
}

void find_dead_chains(const struct module *module, bool *const *needed)
{
    uint32_t buffers = (uint32_t)module->buffers.count;
    struct chains c = {module, .reader_ends = NEW_ARRAY(uint32_t, buffers),
                       .write_ends = NEW_ARRAY(uint32_t, buffers)};
    for (uint32_t entry = 0; entry < module->entry_count; entry++)
        list_ops(&c, entry, NONE);
    c.readers = csr_from_pairs(&c.reads, buffers, (uint32_t)c.ops.count);
    memcpy(c.reader_ends, c.readers.start + 1, buffers * sizeof *c.reader_ends);
    sort_keyed(c.writes.items, c.writes.count);
    for (uint32_t i = 0; i < c.writes.count; i++)
        c.write_ends[c.writes.items[i].key >> 32] = i + 1;
    release_all(&c);
    EACH(counted, c.ops)
        needed[counted->block][counted->op - module->blocks.items[counted->block].ops.items] =
            counted->references > 0;
    csr_free(&c.readers);
    free(c.ops.items);
    free(c.reads.items);
    free(c.writes.items);
    free(c.reader_ends);
    free(c.write_ends);
    free(c.dead.items);
}
