/* Graham's list scheduling. With any keys, its timing is less than twice the shortest. */
#include "compiler/schedule/timings.h"

void list_schedule(const struct problem *p, uint32_t streams, const uint64_t *key,
                   struct timing *timing)
{
    struct ready_list ready = new_ready_list(p->after, p->op_count, p->node_count, key);
    heap running = {0};
    uint64_t now = 0;
    for (uint32_t issued = 0; issued < p->node_count || running.count > 0;) {
        if (ready.joins.count > 0) {
            uint32_t join = timing->order[issued++] = ready.joins.items[--ready.joins.count];
            timing->start[join] = now;
            finish_node(&ready, join);
        } else if (ready.ops.count > 0 && running.count < streams) {
            uint32_t op = timing->order[issued++] = heap_pop(&ready.ops).item;
            timing->start[op] = now;
            heap_push(&running, now + p->duration[op], op);
        } else {
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): some op is running */
            for (now = running.items[0].key; running.count > 0 && running.items[0].key == now;)
                finish_node(&ready, heap_pop(&running).item);
        }
    }
    timing->length = now;
    ready_list_free(&ready);
    free(running.items);
}

uint64_t *critical_path_keys(const struct problem *p)
{
    uint64_t *key = longest_paths(p, p->duration, true);
    for (uint32_t node = 0; node < p->node_count; node++)
        key[node] = ~key[node];
    return key;
}
