/* Adjacency lists in compressed sparse row form: a list of numbers for each row, stored end to
 * end. */
#ifndef GKC_CSR_H
#define GKC_CSR_H

#include "compiler/base/alloc.h"

struct csr {
    uint32_t *start; /* one more than there are rows */
    uint32_t *items;
};

struct pair {
    uint32_t row, item;
};
typedef VECTOR(struct pair) pair_list;

/* Keeps the pairs' order within each row. Items are below `item_limit`; repeats are dropped. */
struct csr csr_from_pairs(const pair_list *pairs, uint32_t row_count, uint32_t item_limit);
/* Each row of the result is in ascending order. */
struct csr transpose_csr(struct csr rows, uint32_t row_count, uint32_t item_limit);
void csr_free(struct csr *rows);

static inline uint32_t row_length(struct csr rows, uint32_t row)
{
    return rows.start[row + 1] - rows.start[row];
}

#define EACH_IN_ROW(item, rows, row)                                          \
    for (const uint32_t *item = (rows).items + (rows).start[row],             \
                        *item##_end = (rows).items + (rows).start[(row) + 1]; \
         item < item##_end; item++)

#endif
