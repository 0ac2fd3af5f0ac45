/* The ways to run a launch graph on a GPU without gkc. A failure ends the program. */
#ifndef BENCH_PEERS_H
#define BENCH_PEERS_H

#include "bench/replay/launch.h"

enum peer_kind { ONE_STREAM, CAPTURED, HAND_BUILT, STF, STF_FIFO, RELEASED, STARTED };
enum { FORMS = 4 };

struct peer {
    enum peer_kind kind;
    struct launches launches;
    CUlibrary library;
    CUfunction forms[FORMS];
    CUstream stream;
    CUdeviceptr input, output, temporaries;
    size_t temporary_bytes;
    size_t *offsets; /* of each launch's result, in `temporaries` */
    CUgraph graph;
    CUgraphExec executable;
};

/* Makes the primary context current, for good. It is the one that libgkrt and CUDASTF use. */
void start_gpu(void);
void wait_for_gpu(void);

struct launches read_launches(const char *path);

/* Loads the cubin, allocates, and builds, instantiates and uploads the graph if there is one.
 * `file` is the shared object that holds the CUDASTF peers, or for the last two kinds a cubin whose
 * kernels wait. Their edges are programmatic, from the kernel's release or from its start. */
struct peer open_peer(enum peer_kind kind, struct launches launches, const char *cubin_path,
                      const char *file);
void write_peer_input(const struct peer *peer);
void run_peer(const struct peer *peer);
uint32_t peer_checksum(const struct peer *peer);
void close_peer(struct peer *peer);

#endif
