/* Decides exactly, for several buffers of a block in one walk, whether their reads are covered by
 * earlier writes. It goes into bodies for their real reads, since a summary may claim too many. */
#include "compiler/ir/coverage.h"
#include "compiler/ir/dataflow.h"

struct write {
    const struct access *access;
    uint32_t since;
};

struct walker {
    const struct dataflow *dataflow;
    struct coverage **coverages; /* by the block's used buffers; NULL unless it is in question */
    VECTOR(const struct access *) reads; /* by time */
    VECTOR(struct write) writes;         /* those that hold now */
};

static struct coverage *coverage_of(const struct walker *w, const struct access *access)
{
    const struct used_buffer *used = buffer_used_by(w->dataflow, access);
    return used ? w->coverages[used - w->dataflow->buffers.items] : NULL;
}

static const int64_t *box_of(const struct walker *w, const struct access *access, int64_t *whole)
{
    whole_box(w->dataflow->module, access->buffer, whole);
    return access_box(w->dataflow->module, access, whole);
}

/* A body's writes hold until its end. Those that are sure are among its op's accesses too. */
static void walk_block(struct walker *w, const struct block *block)
{
    const struct module *module = w->dataflow->module;
    int64_t whole[MAX_EDGES];
    size_t outside = w->writes.count;
    EACH(op, block->ops) {
        for (uint32_t i = 0; i < op->accesses.count; i++) {
            const struct access *access = op_access(module, op, i);
            bool is_demand = has_bodies(op) && access->argument == GKP_NO_INDEX;
            if (!(access->mode & READS) || is_demand || !coverage_of(w, access))
                continue;
            add_read_to_cover(coverage_of(w, access), box_of(w, access, whole),
                              (uint32_t)w->reads.count);
            PUSH(w->reads, access);
        }
        EACH_BODY(body, module, op)
            walk_block(w, &module->blocks.items[*body]);
        for (uint32_t i = 0; i < op->accesses.count; i++) {
            const struct access *access = op_access(module, op, i);
            if ((access->mode & WRITES) && !access->uncertain && coverage_of(w, access))
                PUSH(w->writes, (struct write){access, (uint32_t)w->reads.count});
        }
    }
    uint32_t end = (uint32_t)w->reads.count + (block == w->dataflow->block);
    while (w->writes.count > outside) {
        struct write write = w->writes.items[--w->writes.count];
        add_covering_write(coverage_of(w, write.access), box_of(w, write.access, whole),
                           write.since, end, NONE);
    }
}

void answer_in_batch(const struct dataflow *t, struct open_question *questions, size_t count)
{
    struct walker w = {t, .coverages = NEW_ARRAY(struct coverage *, t->buffers.count)};
    struct coverage *coverages = NEW_ARRAY(struct coverage, count);
    int64_t whole[MAX_EDGES];
    for (size_t i = 0; i < count; i++) {
        coverages[i].rank = whole_box(t->module, questions[i].used->number, whole);
        w.coverages[questions[i].used - t->buffers.items] = &coverages[i];
    }
    index_buffers(t);
    walk_block(&w, t->block);
    for (size_t i = 0; i < count; i++) {
        uint32_t number = questions[i].used->number, time;
        whole_box(t->module, number, whole);
        if (t->module->buffers.items[number].kind == GKRT_KIND_OUTPUT)
            add_read_to_cover(&coverages[i], whole, (uint32_t)w.reads.count);
        questions[i].is_fault = settle_coverage(&coverages[i], &time) != ALL_COVERED;
        questions[i].read = time < w.reads.count ? w.reads.items[time] : NULL;
    }
    free(coverages);
    free(w.coverages);
    free(w.reads.items);
    free(w.writes.items);
}
