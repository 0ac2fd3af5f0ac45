#include "compiler/base/csr.h"

/* Turns lengths into ends; filling each row from its end then turns those into starts. */
static void accumulate(uint32_t *start, uint32_t row_count)
{
    for (uint32_t row = 0; row < row_count; row++)
        start[row + 1] += start[row];
}

struct csr csr_from_pairs(const pair_list *pairs, uint32_t row_count, uint32_t item_limit)
{
    if (pairs->count >= UINT32_MAX)
        out_of_memory();
    struct csr rows = {NEW_ARRAY(uint32_t, (size_t)row_count + 1),
                       NEW_ARRAY(uint32_t, pairs->count)};
    EACH(pair, *pairs)
        rows.start[pair->row]++;
    accumulate(rows.start, row_count);
    for (size_t i = pairs->count; i-- > 0;)
        rows.items[--rows.start[pairs->items[i].row]] = pairs->items[i].item;

    uint32_t *seen_in = NEW_ARRAY(uint32_t, item_limit), kept = 0;
    for (uint32_t row = 0; row < row_count; row++) {
        uint32_t first = kept;
        EACH_IN_ROW(item, rows, row)
            if (seen_in[*item] != row + 1) {
                seen_in[*item] = row + 1;
                rows.items[kept++] = *item;
            }
        rows.start[row] = first;
    }
    rows.start[row_count] = kept;
    free(seen_in);
    return rows;
}

struct csr transpose_csr(struct csr rows, uint32_t row_count, uint32_t item_limit)
{
    uint32_t total = rows.start[row_count];
    struct csr out = {NEW_ARRAY(uint32_t, (size_t)item_limit + 1), NEW_ARRAY(uint32_t, total)};
    for (uint32_t i = 0; i < total; i++)
        out.start[rows.items[i]]++;
    accumulate(out.start, item_limit);
    for (uint32_t row = row_count; row-- > 0;)
        EACH_IN_ROW(item, rows, row)
            out.items[--out.start[*item]] = row;
    return out;
}

void csr_free(struct csr *rows)
{
    free(rows->start);
    free(rows->items);
    *rows = (struct csr){0};
}
