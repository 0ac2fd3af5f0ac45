/* The launches of examples/blocks/plate.gk as a CUDA graph, with only the edges that the data
 * needs. A failure ends the process. */
#include <err.h>

#include <vector>

#include "../../examples/blocks/kernels.cu"

#define MUST(step)                \
    if (int status = (int)(step)) \
    errx(1, "%s gave status %d", #step, status)

using Nodes = std::vector<cudaGraphNode_t>;

static cudaGraphExec_t executable;
static cudaStream_t stream;

static cudaGraphNode_t add(cudaGraph_t graph, const Nodes &after, void *kernel, dim3 grid,
                           dim3 block, std::vector<void *> arguments)
{
    cudaGraphNode_t node;
    cudaKernelNodeParams launch = {kernel, grid, block, 0, arguments.data()};
    MUST(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &launch));
    return node;
}

/* Both buffers must start with the plate's edge. After an even number of steps, `u` has the result.
 * Each edge that guards a buffer's reuse follows from these. */
extern "C" void build_plate(float *u, float *next, const int *tops, int rows, const int *lefts,
                            int columns, int steps, float rate)
{
    cudaGraph_t graph;
    int pitch = lefts[columns];
    std::vector<Nodes> latest(rows * columns);
    MUST(cudaGraphCreate(&graph, 0));
    for (int t = 0; t < steps; t++, std::swap(u, next)) {
        std::vector<Nodes> earlier = latest;
        for (int b = 0; b < rows * columns; b++) {
            int i = b / columns, j = b % columns, corner = tops[i] * pitch + lefts[j];
            int h = tops[i + 1] - tops[i] - 2, w = lefts[j + 1] - lefts[j] - 2;
            Nodes after = earlier[b];
            auto fetch = [&](int neighbour, int at, int away, int n, int step) {
                float *halo = u + corner + at, *face = halo + away;
                after.push_back(add(graph, earlier[neighbour], (void *)copy_face, (n + 127) / 128,
                                    128, {&halo, &face, &n, &step, &step}));
            };
            if (i > 0)
                fetch(b - columns, 1, -2 * pitch, w, 1);
            if (i + 1 < rows)
                fetch(b + columns, (h + 1) * pitch + 1, 2 * pitch, w, 1);
            if (j > 0)
                fetch(b - 1, pitch, -2, h, pitch);
            if (j + 1 < columns)
                fetch(b + 1, pitch + w + 1, 2, h, pitch);
            float *to = next + corner + pitch + 1, *from = u + corner;
            latest[b] = {add(graph, after, (void *)relax, dim3((w + 31) / 32, (h + 7) / 8),
                             dim3(32, 8), {&to, &from, &h, &w, &pitch, &pitch, &rate})};
        }
    }
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    MUST(cudaGraphInstantiate(&executable, graph));
    MUST(cudaGraphDestroy(graph));
}

extern "C" void run_plate(void)
{
    MUST(cudaGraphLaunch(executable, stream));
    MUST(cudaStreamSynchronize(stream));
}
