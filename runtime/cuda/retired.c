/* Destroying a graph that has conditional nodes waits for its launches, which an enqueue must not
 * do. So such a graph is kept until an event that follows them has passed. */
#include <stdlib.h>

#include "runtime/cuda/backend.h"

struct gk_cuda_retired {
    struct gk_cuda_retired *next; /* the newest is first */
    struct gk_cuda_graph graph;
    CUevent passed; /* NULL until a run has been issued behind its launches */
};

static void destroy(const struct gk_cuda_graph *graph)
{
    if (graph->executable)
        gk_cu.cuGraphExecDestroy(graph->executable);
    if (graph->graph)
        gk_cu.cuGraphDestroy(graph->graph);
}

void gk_cuda_retire_graph(struct gk_cuda_player *player, struct gk_cuda_graph graph)
{
    struct gk_cuda_retired *kept =
        graph.has_bodies && graph.is_launched ? malloc(sizeof *kept) : NULL;
    if (!kept) {
        destroy(&graph);
        return;
    }
    *kept = (struct gk_cuda_retired){player->retired, graph, NULL};
    player->retired = kept;
}

static void destroy_from(struct gk_cuda_retired **link)
{
    for (struct gk_cuda_retired *old; (old = *link); free(old)) {
        *link = old->next;
        destroy(&old->graph);
        if (old->passed)
            gk_cu.cuEventDestroy(old->passed);
    }
}

/* An instance's runs are in order, so an event stands for all older graphs too. */
void gk_cuda_reap_graphs(struct gk_cuda_player *player, CUstream stream)
{
    struct gk_cuda_retired **link = &player->retired, *newest = *link;
    if (newest && !newest->passed) {
        if (gk_cu.cuEventCreate(&newest->passed, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS) {
            newest->passed = NULL;
            return;
        }
        /* An event that was never recorded has passed, so the graphs then go at once. */
        gk_cu.cuEventRecord(newest->passed, stream);
    }
    while (*link &&
           (!(*link)->passed || gk_cu.cuEventQuery((*link)->passed) == CUDA_ERROR_NOT_READY))
        link = &(*link)->next;
    destroy_from(link);
}

void gk_cuda_destroy_retired_graphs(struct gk_cuda_player *player)
{
    destroy_from(&player->retired);
}
