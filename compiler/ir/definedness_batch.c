/* The exact fallback of definedness.c. One scan of a block collects the reads and writes of all its
 * undecided buffers, and coverage.h decides them. It takes the real reads from inside bodies, since
 * a body's summary may overstate them. */
#include "compiler/base/sort.h"
#include "compiler/ir/coverage.h"
#include "compiler/ir/dataflow.h"

struct write {
    const struct access *access;
    uint32_t since;
};

struct batch {
    const struct dataflow *dataflow;
    size_t count;
    uint64_t *buffers;                   /* ascending */
    struct coverage *coverages;          /* one for each of those */
    VECTOR(const struct access *) reads; /* by time */
    VECTOR(struct write) writes;         /* those that hold now */
    coord_list boxes;                    /* of the access at hand */
};

static struct coverage *coverage_of(struct batch *b, const struct access *access)
{
    size_t i = count_below(b->buffers, b->count, access->buffer);
    return i < b->count && b->buffers[i] == access->buffer ? &b->coverages[i] : NULL;
}

/* A body's writes hold only until its end. Its must-writes are also among its op's accesses. */
static void collect_block(struct batch *b, const struct block *block)
{
    const struct module *module = b->dataflow->module;
    size_t outside = b->writes.count;
    bool is_certain;
    EACH(op, block->ops) {
        EACH_ACCESS(access, module, op) {
            bool is_summary = has_bodies(op) && access->argument == GKP_NO_INDEX;
            if (!(access->mode & READS) || is_summary || !coverage_of(b, access))
                continue;
            struct coverage *c = coverage_of(b, access);
            for (size_t i = split_access(module, access, &b->boxes, &is_certain); i-- > 0;)
                coverage_add_read(c, b->boxes.items + 2 * i * c->rank, (uint32_t)b->reads.count);
            PUSH(b->reads, access);
        }
        EACH_BODY(body, module, op)
            collect_block(b, &module->blocks.items[*body]);
        EACH_ACCESS(access, module, op)
            if ((access->mode & WRITES) && coverage_of(b, access))
                PUSH(b->writes, (struct write){access, (uint32_t)b->reads.count});
    }
    uint32_t end = (uint32_t)b->reads.count + (block == b->dataflow->block);
    while (b->writes.count > outside) {
        struct write write = b->writes.items[--b->writes.count];
        struct coverage *c = coverage_of(b, write.access);
        for (size_t i = split_access(module, write.access, &b->boxes, &is_certain);
             is_certain && i-- > 0;)
            coverage_add_write(c, b->boxes.items + 2 * i * c->rank, write.since, end, NONE);
    }
}

void check_reads_in_batch(const struct dataflow *flow, struct undecided_buffer *undecided,
                          size_t count)
{
    struct coverage *coverages = NEW_ARRAY(struct coverage, count);
    struct batch b = {flow, count, NEW_ARRAY(uint64_t, count), .coverages = coverages};
    int64_t whole[MAX_COORDS];
    for (size_t i = 0; i < count; i++) {
        b.buffers[i] = undecided[i].used->number;
        coverages[i].rank = whole_box(flow->module, undecided[i].used->number, whole);
    }
    collect_block(&b, flow->block);
    for (size_t i = 0; i < count; i++) {
        uint32_t number = undecided[i].used->number, time;
        whole_box(flow->module, number, whole);
        if (flow->module->buffers.items[number].kind == GKRT_KIND_OUTPUT)
            coverage_add_read(&coverages[i], whole, (uint32_t)b.reads.count);
        undecided[i].reads_undefined = find_first_uncovered(&coverages[i], &time) != ALL_COVERED;
        undecided[i].read = time < b.reads.count ? b.reads.items[time] : NULL;
    }
    free(coverages);
    free(b.buffers);
    free(b.reads.items);
    free(b.writes.items);
    free(b.boxes.items);
}
