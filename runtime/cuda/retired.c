/* Destroying an executable graph may wait for the whole device, even if that graph is idle. An
 * enqueue should not, so replaced graphs are kept until they add up or the instance goes. */
#include <stdlib.h>

#include "runtime/cuda/backend.h"

enum { MOST_WEIGHT = 4096, LEAST_WEIGHT = 16, HEAVIEST = MOST_WEIGHT / 4 };

struct gk_cuda_retired {
    struct gk_cuda_retired *next;
    CUgraphExec executable;
    size_t weight; /* roughly the number of nodes in this graph and the rest of the list */
};

void gk_cuda_retire_graph(struct gk_cuda_executor *executor, CUgraphExec executable, size_t nodes)
{
    size_t weight = nodes < HEAVIEST - LEAST_WEIGHT ? nodes + LEAST_WEIGHT : HEAVIEST;
    weight += executor->retired ? executor->retired->weight : 0;
    struct gk_cuda_retired *kept = weight <= MOST_WEIGHT ? malloc(sizeof *kept) : NULL;
    if (kept) {
        *kept = (struct gk_cuda_retired){executor->retired, executable, weight};
        executor->retired = kept;
    } else {
        gk_cu.cuGraphExecDestroy(executable);
        gk_cuda_destroy_retired_graphs(executor);
    }
}

void gk_cuda_destroy_retired_graphs(struct gk_cuda_executor *executor)
{
    for (struct gk_cuda_retired *old; (old = executor->retired); free(old)) {
        executor->retired = old->next;
        gk_cu.cuGraphExecDestroy(old->executable);
    }
}
