/* GPU architectures, and what each allows. */
#ifndef GKC_GPUS_H
#define GKC_GPUS_H

#include "compiler/base/alloc.h"

enum { FIRST_WITH_CLUSTERS = 90, FIRST_WITH_DEPENDENT_LAUNCH = 90 };

struct architecture {
    uint32_t number; /* 90 for sm_90 */
    char suffix;     /* 'a' as in sm_90a, 'f' as in sm_100f, or 0 */
    bool ptx_only;   /* compute_90 */
};

typedef VECTOR(struct architecture) architecture_list;

bool parse_architecture(const char *text, struct architecture *architecture);

struct gpu {
    uint32_t architecture;
    uint32_t processors; /* of its largest chip, with none disabled; 0 if its limits are unknown */
    uint32_t threads_per_processor, blocks_per_processor;
    uint32_t shared_kib_per_processor, shared_kib_per_block;
    uint32_t cluster; /* the most blocks in one */
    bool is_common;   /* a plan that is built without --arch should run on it */
};

/* In ascending order, and then one of zeros. */
extern const struct gpu known_gpus[];

struct gpu find_gpu(uint32_t architecture);
/* The largest block whose threads can each have that many registers, on every GPU. */
int64_t most_threads_with(uint32_t registers);
/* How many such blocks the chip can hold at once, were registers no limit. */
int64_t resident_blocks(const struct gpu *gpu, int64_t threads, int64_t shared_bytes);

#endif
