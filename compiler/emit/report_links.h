/* Why one op of a plan follows another. */
#ifndef GKC_REPORT_LINKS_H
#define GKC_REPORT_LINKS_H

#include "compiler/emit/report.h"

/* The most informative come first. The last is for ops that only share a stream. */
enum link_kind {
    READS_RESULT,
    OVERWRITES_RESULT,
    OVERWRITES_INPUT,
    FOLLOWS_EFFECT,
    REUSES_BYTES,
    FOLLOWS_SEGMENT,
    SHARES_STREAM
};

struct link {
    const struct gkp_op *from;
    enum link_kind kind;
    const struct gkp_buffer *theirs, *ours; /* or NULL */
};
typedef VECTOR(struct link) link_list;

/* Links the op to the one before it on its stream, and to those that it waits for. `before` is from
 * `find_previous`. */
void list_links(const struct report *r, const uint32_t *before, const struct gkp_op *op,
                link_list *links);
/* From malloc, in the order of issue: the op before each on its stream, or NONE. */
uint32_t *find_previous(const struct report *r);

/* Replaces `uses` with the op's accesses as list_accesses finds them, less those to its bodies' own
 * temporaries. */
void list_uses(const struct report *r, const struct gkp_op *op, use_list *uses);
bool share_bytes(const struct gkp_buffer *a, const struct gkp_buffer *b);

#endif
