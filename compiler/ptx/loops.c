/* An edge that goes back in reverse postorder closes a loop, whose blocks are found by walking back
 * to its header. Outer loops are found first, and inner ones then take their blocks from them. */
#include "compiler/ptx/loops.h"

#include "compiler/base/csr.h"

enum { DEEPEST_LOOP = 16 };

static index_list list_in_postorder(struct pool *pool, const struct ptx_body *body)
{
    index_list order = {0}, stack = {0};
    uint32_t *tried = POOL_ARRAY(pool, uint32_t, body->blocks.count);
    bool *is_seen = POOL_ARRAY(pool, bool, body->blocks.count + 1);
    if (body->blocks.count > 0)
        POOL_PUSH(pool, stack, 0);
    is_seen[0] = true;
    while (stack.count > 0) {
        uint32_t block = stack.items[stack.count - 1];
        const index_list *successors = &body->blocks.items[block].successors;
        if (tried[block] == successors->count) {
            POOL_PUSH(pool, order, block);
            stack.count--;
            continue;
        }
        uint32_t next = successors->items[tried[block]++];
        if (!is_seen[next])
            POOL_PUSH(pool, stack, next);
        is_seen[next] = true;
    }
    return order;
}

/* Where a loop has a second entry, the walk stays in the loop around it, and after its header. */
static void claim_blocks(struct pool *pool, struct csr predecessors, const uint32_t *finished,
                         uint32_t header, struct ptx_loops *found)
{
    uint32_t outer = found->innermost[header], loop = (uint32_t)found->loops.count - 1;
    index_list waiting = {0};
    found->innermost[header] = loop;
    POOL_PUSH(pool, waiting, header);
    while (waiting.count > 0) {
        uint32_t block = waiting.items[--waiting.count];
        EACH_IN_ROW(before, predecessors, block)
            if (found->innermost[*before] == outer && finished[*before] < finished[header]) {
                found->innermost[*before] = loop;
                POOL_PUSH(pool, waiting, *before);
            }
    }
}

bool find_ptx_loops(struct pool *pool, const struct ptx_body *body, struct ptx_loops *found)
{
    uint32_t count = (uint32_t)body->blocks.count, *finished = POOL_ARRAY(pool, uint32_t, count);
    index_list order = list_in_postorder(pool, body);
    pair_list edges = {0};
    *found = (struct ptx_loops){.innermost = POOL_ARRAY(pool, uint32_t, count)};
    memset(found->innermost, 0xff, count * sizeof *found->innermost);
    POOL_PUSH(pool, found->loops, (struct ptx_loop){.parent = NONE});
    EACH(block, order) {
        finished[*block] = (uint32_t)(block - order.items);
        found->innermost[*block] = 0;
        EACH(next, body->blocks.items[*block].successors)
            POOL_PUSH(pool, edges, (struct pair){*next, *block});
    }
    struct csr predecessors = csr_from_pairs(&edges, count, count);
    bool ok = true;
    for (size_t i = order.count; ok && i-- > 0;) {
        uint32_t block = order.items[i], outer = found->innermost[block],
                 depth = found->loops.items[outer].depth + 1;
        bool is_header = false;
        EACH_IN_ROW(before, predecessors, block)
            is_header |= finished[*before] <= i;
        POOL_PUSH(pool, found->loops.items[outer].blocks, block);
        if (!is_header)
            continue;
        struct ptx_loop loop = {outer, .depth = depth};
        POOL_PUSH(pool, loop.blocks, block);
        POOL_PUSH(pool, found->loops, loop);
        claim_blocks(pool, predecessors, finished, block, found);
        ok = depth <= DEEPEST_LOOP;
    }
    csr_free(&predecessors);
    return ok;
}
