#include "bench/replay/peers.h"

#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "bench/replay/timing.h"
#include "runtime/cuda/driver.h"

#define CU(...) require(GK_CU(__VA_ARGS__))

enum { INPUT_BYTES = INPUT_WORDS * sizeof(uint32_t), ALIGNMENT = 256 };

void start_gpu(void)
{
    CUdevice device;
    CUcontext context;
    require(gk_cuda_open_driver());
    CU(cuDeviceGet, &device, 0);
    CU(cuDevicePrimaryCtxRetain, &context, device);
    CU(cuCtxPushCurrent, context);
}

void wait_for_gpu(void)
{
    require(gk_cuda_status(gk_cu.cuCtxSynchronize(), "cuCtxSynchronize"));
}

static char *read_whole_file(const char *path)
{
    struct stat status;
    FILE *file = fopen(path, "rb");
    if (!file || fstat(fileno(file), &status) != 0)
        err(EXIT_FAILURE, "%s", path);
    char *bytes = allocate((size_t)status.st_size + 1, 1);
    if (fread(bytes, 1, (size_t)status.st_size, file) != (size_t)status.st_size)
        errx(EXIT_FAILURE, "cannot read %s", path);
    fclose(file);
    return bytes;
}

static long read_number(char **text, long least, long most, const char *path, int launch)
{
    char *start = *text;
    long number = strtol(start, text, 10);
    if (*text == start || number < least || number > most)
        errx(EXIT_FAILURE, "%s:%d: expected a number from %ld to %ld", path, launch + 1, least,
             most);
    return number;
}

struct launches read_launches(const char *path)
{
    char *text = read_whole_file(path), *rest = text;
    struct launches launches = {allocate(strlen(text) / strlen("1 0 0 0") + 1, sizeof *launches.at),
                                .count = 0};
    do {
        int i = launches.count++;
        struct launch *launch = &launches.at[i];
        launch->n = (uint32_t)read_number(&rest, 1, INT32_MAX, path, i);
        launch->rounds = (uint32_t)read_number(&rest, 0, INT32_MAX, path, i);
        launch->last_use = i;
        for (int k = 0; k < 2; k++) {
            launch->reads[k] = (int)read_number(&rest, -1, i - 1, path, i);
            if (launch->reads[k] >= 0)
                launches.at[launch->reads[k]].last_use = i;
        }
    } while (rest[strspn(rest, " \n")]);
    free(text);
    return launches;
}

static void find_function(void *pointer, const char *library_path, const char *name)
{
    void *library = dlopen(library_path, RTLD_NOW | RTLD_LOCAL);
    void *address = library ? dlsym(library, name) : NULL;
    if (!address)
        errx(EXIT_FAILURE, "%s", dlerror());
    memcpy(pointer, &address, sizeof address);
}

static size_t output_bytes(const struct peer *peer)
{
    return peer->launches.at[peer->launches.count - 1].n * sizeof(uint32_t);
}

/* One stream can reuse memory with no waits: a result takes the smallest block that is free by
 * then and large enough, as it would from a caching allocator. */
static void place_temporaries(struct peer *peer, bool reuse)
{
    struct block {
        size_t offset, bytes;
        int last_use;
    } *blocks = allocate((size_t)peer->launches.count, sizeof *blocks), *end = blocks;
    peer->offsets = allocate((size_t)peer->launches.count, sizeof *peer->offsets);
    for (int i = 0; i < peer->launches.count - 1; i++) {
        const struct launch *launch = &peer->launches.at[i];
        size_t bytes = (launch->n * sizeof(uint32_t) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
        struct block *best = NULL;
        for (struct block *block = blocks; reuse && block < end; block++)
            if (block->last_use < i && block->bytes >= bytes &&
                (!best || block->bytes < best->bytes))
                best = block;
        if (!best) {
            best = end++;
            *best = (struct block){.offset = peer->temporary_bytes, .bytes = bytes};
            peer->temporary_bytes += bytes;
        }
        best->last_use = launch->last_use;
        peer->offsets[i] = best->offset;
    }
    free(blocks);
    if (peer->temporary_bytes > 0)
        CU(cuMemAlloc, &peer->temporaries, peer->temporary_bytes);
}

struct arguments {
    CUdeviceptr tensors[3];
    uint32_t lengths[3], rounds;
    void *pointers[7];
};

static void set_arguments(struct arguments *arguments, const struct peer *peer, int index)
{
    const struct launch *launch = &peer->launches.at[index];
    const int results[3] = {index, launch->reads[0], launch->reads[1]};
    for (int k = 0; k < 3; k++) {
        int i = results[k];
        arguments->tensors[k] = i < 0 ? peer->input
                                : i == peer->launches.count - 1
                                    ? peer->output
                                    : peer->temporaries + peer->offsets[i];
        arguments->lengths[k] = i < 0 ? INPUT_WORDS : peer->launches.at[i].n;
        arguments->pointers[k] = &arguments->tensors[k];
        arguments->pointers[3 + k] = &arguments->lengths[k];
    }
    arguments->rounds = launch->rounds;
    arguments->pointers[6] = &arguments->rounds;
}

static CUDA_KERNEL_NODE_PARAMS_v3 describe_launch(const struct peer *peer, int index,
                                                  struct arguments *arguments)
{
    const struct launch *launch = &peer->launches.at[index];
    int form = peer->launches.is_mixed ? index % FORMS : 0;
    /* The grid's x and y, and the block's, as in launch_graphs.py. */
    const unsigned shapes[FORMS][4] = {{blocks_of(launch), 1, BLOCK_THREADS, 1},
                                       {(launch->n + 127) / 128, 1, 64, 1},
                                       {blocks_of(launch), 1, BLOCK_THREADS, 1},
                                       {2, blocks_of(launch), 32, 4}},
                   *shape = shapes[form];
    set_arguments(arguments, peer, index);
    return (CUDA_KERNEL_NODE_PARAMS_v3){
        peer->forms[form], shape[0], shape[1], 1,
        shape[2],          shape[3], 1,        .kernelParams = arguments->pointers};
}

static void launch_in_order(const struct peer *peer)
{
    for (int i = 0; i < peer->launches.count; i++) {
        struct arguments arguments;
        CUDA_KERNEL_NODE_PARAMS_v3 k = describe_launch(peer, i, &arguments);
        CUlaunchConfig config = {
            k.gridDimX, k.gridDimY, 1, k.blockDimX, k.blockDimY, 1, .hStream = peer->stream};
        CU(cuLaunchKernelEx, &config, k.func, k.kernelParams, NULL);
    }
}

/* libgkrt never starts a capture, so its table lacks these two. */
static void capture_stream(struct peer *peer)
{
    PFN_cuStreamBeginCapture_v10010 begin;
    PFN_cuStreamEndCapture_v10000 end;
    find_function(&begin, "libcuda.so.1", "cuStreamBeginCapture_v2");
    find_function(&end, "libcuda.so.1", "cuStreamEndCapture");
    require(gk_cuda_status(begin(peer->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
                           "cuStreamBeginCapture"));
    launch_in_order(peer);
    require(gk_cuda_status(end(peer->stream, &peer->graph), "cuStreamEndCapture"));
}

/* Whether launch `to` follows launch `from` through the data. */
static bool leads_to(const struct launches *launches, int from, int to)
{
    bool *is_needed = allocate((size_t)to + 1, sizeof *is_needed);
    is_needed[to] = true;
    for (int i = to; i > from; i--)
        for (int k = 0; is_needed[i] && k < 2; k++)
            if (launches->at[i].reads[k] >= 0)
                is_needed[launches->at[i].reads[k]] = true;
    bool leads = is_needed[from];
    free(is_needed);
    return leads;
}

static void build_by_hand(struct peer *peer)
{
    CUgraphNode *nodes = allocate((size_t)peer->launches.count, sizeof(CUgraphNode));
    CUgraphEdgeData kind = {.from_port = peer->kind == STARTED
                                             ? CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER
                                             : CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                            .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC},
                    kinds[2] = {kind, kind};
    CU(cuGraphCreate, &peer->graph, 0);
    for (int i = 0; i < peer->launches.count; i++) {
        const struct launch *launch = &peer->launches.at[i];
        CUgraphNode after[2];
        size_t edges = 0;
        if (launch->reads[0] >= 0)
            after[edges++] = nodes[launch->reads[0]];
        if (launch->reads[1] >= 0 && launch->reads[1] != launch->reads[0])
            after[edges++] = nodes[launch->reads[1]];
        /* An edge that the other implies would keep a launch from starting early. */
        int earlier = launch->reads[0] > launch->reads[1];
        if (edges == 2 && peer->kind >= RELEASED &&
            leads_to(&peer->launches, launch->reads[earlier], launch->reads[!earlier]))
            after[--edges - 1] = nodes[launch->reads[!earlier]];
        struct arguments arguments;
        CUgraphNodeParams node;
        memset(&node, 0, sizeof node);
        node.type = CU_GRAPH_NODE_TYPE_KERNEL;
        CUDA_KERNEL_NODE_PARAMS_v3 kernel = describe_launch(peer, i, &arguments);
        /* The driver wants the padding to stay zero. */
        memcpy(&node.kernel, &kernel, offsetof(CUDA_KERNEL_NODE_PARAMS_v3, sharedMemBytes));
        node.kernel.kernelParams = kernel.kernelParams;
        CU(cuGraphAddNode, &nodes[i], peer->graph, edges ? after : NULL,
           edges && peer->kind >= RELEASED ? kinds : NULL, edges, &node);
    }
    free(nodes);
}

static void build_with_stf(struct peer *peer, const char *stf_path)
{
    stf_instantiator *instantiate;
    find_function(&instantiate, stf_path, "instantiate_with_stf");
    struct stf_request request = {.launches = peer->launches,
                                  .mix = peer->forms[0],
                                  .input = peer->input,
                                  .output = peer->output,
                                  .stream = peer->stream,
                                  .fifo = peer->kind == STF_FIFO};
    peer->executable = instantiate(&request, &peer->temporary_bytes);
}

static void load_kernel(struct peer *peer, const char *cubin_path)
{
    static const char *const names[FORMS] = {"mix", "mix_striding", "mix_shared", "mix_square"};
    CUkernel kernel;
    char *cubin = read_whole_file(cubin_path);
    CU(cuLibraryLoadData, &peer->library, cubin, NULL, NULL, 0, NULL, NULL, 0);
    for (int i = 0; i < (peer->launches.is_mixed ? FORMS : 1); i++) {
        CU(cuLibraryGetKernel, &kernel, peer->library, names[i]);
        CU(cuKernelGetFunction, &peer->forms[i], kernel);
        if (gk_cu.cuFuncLoad)
            CU(cuFuncLoad, peer->forms[i]);
    }
    free(cubin);
}

struct peer open_peer(enum peer_kind kind, struct launches launches, const char *cubin_path,
                      const char *file)
{
    struct peer peer = {.kind = kind, .launches = launches};
    load_kernel(&peer, kind >= RELEASED ? file : cubin_path);
    CU(cuStreamCreateWithPriority, &peer.stream, CU_STREAM_NON_BLOCKING, 0);
    CU(cuMemAlloc, &peer.input, INPUT_BYTES);
    CU(cuMemAlloc, &peer.output, output_bytes(&peer));
    if (kind == STF || kind == STF_FIFO) {
        build_with_stf(&peer, file);
        return peer;
    }
    place_temporaries(&peer, kind < HAND_BUILT);
    if (kind == ONE_STREAM)
        return peer;
    (kind == CAPTURED ? capture_stream : build_by_hand)(&peer);
    CU(cuGraphInstantiateWithFlags, &peer.executable, peer.graph, 0);
    CU(cuGraphUpload, peer.executable, peer.stream);
    return peer;
}

static void copy(const struct peer *peer, CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    CU(cuMemcpyAsync, to, from, bytes, peer->stream);
    CU(cuStreamSynchronize, peer->stream);
}

void write_peer_input(const struct peer *peer)
{
    uint32_t *words = make_input(INPUT_BYTES, 0);
    copy(peer, peer->input, (uintptr_t)words, INPUT_BYTES);
    free(words);
}

void run_peer(const struct peer *peer)
{
    if (peer->kind == ONE_STREAM)
        launch_in_order(peer);
    else
        CU(cuGraphLaunch, peer->executable, peer->stream);
    CU(cuStreamSynchronize, peer->stream);
}

uint32_t peer_checksum(const struct peer *peer)
{
    uint32_t *words = allocate(output_bytes(peer), 1);
    copy(peer, (uintptr_t)words, peer->output, output_bytes(peer));
    uint32_t checksum = checksum_of(words, output_bytes(peer));
    free(words);
    return checksum;
}

void close_peer(struct peer *peer)
{
    /* CUDASTF keeps its graphs to itself. */
    if (peer->graph) {
        CU(cuGraphExecDestroy, peer->executable);
        CU(cuGraphDestroy, peer->graph);
    }
    if (peer->temporaries)
        CU(cuMemFree, peer->temporaries);
    CU(cuMemFree, peer->input);
    CU(cuMemFree, peer->output);
    CU(cuStreamDestroy, peer->stream);
    CU(cuLibraryUnload, peer->library);
    free(peer->offsets);
}
