/* Offloading keeps constants and state in pinned host memory, and fetches them for each use. */
#ifndef GKC_OFFLOAD_H
#define GKC_OFFLOAD_H

#include "compiler/passes/memory_limit.h"

/* offload_choice.c */
struct offload_candidate {
    uint32_t buffer, device;
    uint64_t size, transfer_size; /* the second is the most that one op needs of it */
    double traffic; /* the bytes that one run of each entry would move, were it offloaded */
};
typedef VECTOR(struct offload_candidate) offload_candidate_list;
/* They are sorted by falling traffic per byte, so the first are the best to keep on the device. */
offload_candidate_list list_offload_candidates(const struct limiter *l,
                                               const struct module *module);
/* Marks in `offloaded`, by buffer, enough of a device's candidates that `room` holds the others,
 * the transfers in flight, and an arena of `reserve`. If no choice does that, it marks them all. */
void choose_offloaded(const offload_candidate_list *all, uint32_t device, uint64_t room,
                      uint64_t reserve, bool *offloaded);
/* What the runtime allocates on a device for the tensors that are not offloaded. */
uint64_t tensor_bytes(const struct limiter *l, const struct module *module, uint32_t device,
                      const bool *offloaded);

/* offload_rewrite.c */
void offload_tensors(struct module *module, const bool *offloaded);

#endif
