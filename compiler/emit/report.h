/* One entry's schedule, read back from a plan. `gkc schedule` and `gkc inspect` both report from
 * this. Reports number ops by their position in the source. */
#ifndef GKC_REPORT_H
#define GKC_REPORT_H

#include "compiler/base/diagnostics.h"
#include "compiler/base/text.h"
#include "compiler/schedule/objectives.h"
#include "runtime/plan/timeline.h"

/* A plan does not record where each op's cost came from, so this must hold for all three sources.
 */
#define PREDICTION_NOTE                                                                   \
    "times are not measured: they follow from costs in the graph or a profile, or gkc's " \
    "estimates\n"

struct report {
    const gkrt_plan *plan;
    const struct gkp_target *target;
    const struct gkp_entry *entry;
    const struct gkp_block *block;
    const struct gkp_op *ops; /* in the order of issue */
    uint32_t op_count;
    const struct gk_timeline *timeline;
    index_list buffers;                /* the tensors' and this entry's temporaries' */
    uint32_t *buffer_numbers;          /* by the plan's buffer: its index in `buffers` */
    uint64_t arena_size, memory_bound; /* of all places; the entries share these */
    uint64_t unshared_size;            /* of this entry's temporaries, if none shared bytes */
    uint32_t temporary_count;
};

/* `side` is 0 for the body of a loop or a branch, and 1 for an else. */
#define EACH_SIDE(side, block, plan, op)                                                         \
    for (uint32_t side = 0, block; side < 2 && (block = gk_body_of(plan, op, side)) != GKP_NONE; \
         side++)

typedef VECTOR(const struct gkp_access *) use_list;
/* Appends the op's accesses that read or write, and those of all the ops in its bodies. */
void list_accesses(const gkrt_plan *plan, const struct gkp_op *op, use_list *uses);

/* A report on a loop's or a branch's block. It borrows from `outer`. */
struct report report_on_body(const struct report *outer, uint32_t block);
/* Why the host drives a loop or a branch of a CUDA target, or NULL if it does not. */
const char *why_host_drives(const struct report *r, const struct gkp_op *op);

/* Why the op cannot be merged, or NULL. */
const char *find_obstacle(const struct report *r, const struct gkp_op *op);

/* Those of the plan's `fused` that are the op's. */
struct gkp_range find_fused(const gkrt_plan *plan, const struct gkp_op *op);

/* "host", "pinned" or "device 1": for a place as gkrt.h numbers them, and as a plan does. */
struct text place_text(int32_t place);
struct text place_in_report(const struct report *r, uint32_t place);

struct report_segment {
    struct gkp_range ops; /* in the order of issue */
    uint64_t cost;
};
typedef VECTOR(struct report_segment) segment_list;
/* The list is empty unless the objective is `pipeline`. */
segment_list list_segments(const struct report *r);

/* report_limits.c. The ops that a memory limit has added. One in a loop counts once. */
enum addition { RECOMPUTE, SPILL, FETCH, NOT_ADDED };
extern const char *const addition_names[];
struct additions {
    uint32_t count;
    uint64_t cost, bytes; /* their time alone, and the bytes that they transfer */
};
enum addition addition_of(const struct report *r, const struct gkp_op *op);
/* Returns whether there are any. */
bool sum_additions(const struct report *r, struct additions sums[NOT_ADDED]);
void print_additions(const struct report *r, FILE *out);

static inline bool has_places(const struct report *r)
{
    return r->target->arenas.count > 1;
}

/* A NULL name means the first. A target is known by its own name or its back end's. */
bool make_report(const gkrt_plan *plan, const char *target, const char *entry,
                 struct diagnostics *d, struct report *report);
void report_free(struct report *report);

void print_summary(const struct report *report, FILE *out);
void print_json(const struct report *report, FILE *out);
/* The same, from malloc. */
char *json_of(const struct report *report);
/* Frees `json`. */
void convert_to_yaml(char *json, FILE *out);
void print_dot(const struct report *report, FILE *out);
/* Explains the ops and buffers with that name, or at that FILE:LINE. It fails if there are none. */
bool explain(const struct report *report, const char *name, struct diagnostics *d, FILE *out);

struct span_of_op {
    const struct gkp_op *op;
    double start, length; /* microseconds */
};
typedef VECTOR(struct span_of_op) span_list;
void print_trace(const struct report *report, FILE *out);
/* `kind` is "predicted" or "measured". */
void print_spans(const struct report *report, const span_list *spans, const char *kind, FILE *out);

void print_frontier(const struct frontier *frontier, FILE *out);
void print_frontier_json(const struct frontier *frontier, FILE *out);

/* report_links.c. Why one op of a plan follows another. */
/* The most informative come first. The last is for ops that only share a stream. */
enum link_kind {
    READS_RESULT,
    OVERWRITES_RESULT,
    OVERWRITES_INPUT,
    FOLLOWS_EFFECT,
    REUSES_BYTES,
    FOLLOWS_SEGMENT,
    SHARES_LAUNCH, /* another op of its merged launch needs that one */
    SHARES_STREAM
};

struct link {
    const struct gkp_op *from;
    enum link_kind kind;
    const struct gkp_buffer *theirs, *ours; /* or NULL */
};
typedef VECTOR(struct link) link_list;

/* Links the op to the one before it on its stream, and to those that it waits for, which for an op
 * in a merged launch are the launch's. `before` is from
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
