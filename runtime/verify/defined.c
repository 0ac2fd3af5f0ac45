/* Proves that whatever is read of a temporary or an output was written, on every path. A loop's
 * first pass has the least to read, so it stands for all. What a loop writes counts afterwards only
 * if it is never skipped, and what a branch writes only if both its blocks write it. What a loop
 * sweeps counts once it has ended. */
#include "runtime/verify/proof.h"

struct span {
    struct gk_touch *first, *end;
};

static const struct gkp_access *access_of(const struct gk_proof *proof, const struct gk_touch *use)
{
    return &proof->plan->accesses.at[use->access];
}

/* The op of `block` that is the use's, or that holds it. */
static uint32_t holder_in(const gkrt_plan *plan, const struct gk_touch *use, uint32_t block)
{
    uint32_t op = use->leaf;
    for (uint32_t inner = use->block; inner != block; inner = plan->parents[inner]) {
        if (plan->owners[inner] == GKP_NONE)
            return GKP_NONE;
        op = plan->owners[inner];
    }
    return op;
}

static bool defines(const struct gk_proof *proof, const struct gk_touch *use)
{
    return use->exact && (access_of(proof, use)->mode & GKP_WRITE);
}

/* Defines those of the kept uses that are covered. */
static void ask_about_kept(struct gk_proof *proof, struct span uses)
{
    for (struct gk_touch *use = uses.first; use < uses.end; use++)
        if (use->kept)
            gk_boxes_ask(&proof->boxes, use->box);
    gk_boxes_answer(&proof->boxes);
}

/* Marks as `kept` the writes whose boxes are now defined. With `only_kept`, it only clears
 * marks. */
static void keep_defined(struct gk_proof *proof, struct span uses, bool only_kept)
{
    for (struct gk_touch *use = uses.first; !only_kept && use < uses.end; use++)
        use->kept = defines(proof, use);
    ask_about_kept(proof, uses);
    for (struct gk_touch *use = uses.first; use < uses.end; use++)
        use->kept = use->kept && gk_boxes_has_defined(&proof->boxes, use->box);
}

static void define_kept(struct gk_proof *proof, struct span uses)
{
    for (struct gk_touch *use = uses.first; use < uses.end; use++)
        if (use->kept)
            gk_boxes_define(&proof->boxes, use->box);
}

static void follow_block(struct gk_proof *proof, uint32_t block, struct span uses);

static void follow_control(struct gk_proof *proof, const struct gkp_control *control,
                           struct span uses)
{
    struct gk_boxes *boxes = &proof->boxes;
    struct span body = {uses.first, uses.first}, otherwise = uses;
    while (body.end < uses.end && holder_in(proof->plan, body.end, control->body) != GKP_NONE)
        body.end++;
    otherwise.first = body.end;
    uint32_t before = boxes->defined_count;
    follow_block(proof, control->body, body);
    if (control->flags & GKP_CONTROL_NEVER_SKIPPED)
        return;
    if (otherwise.first < otherwise.end)
        keep_defined(proof, body, false);
    gk_boxes_undefine(boxes, before);
    if (otherwise.first == otherwise.end)
        return;
    follow_block(proof, control->otherwise, otherwise);
    keep_defined(proof, otherwise, false);
    gk_boxes_undefine(boxes, before);
    /* After the branch, a side's write counts only if the other side covers it. */
    define_kept(proof, otherwise);
    ask_about_kept(proof, body);
    for (struct gk_touch *use = body.first; use < body.end; use++)
        use->covered = use->kept && gk_boxes_has_defined(boxes, use->box);
    gk_boxes_undefine(boxes, before);
    define_kept(proof, body);
    keep_defined(proof, otherwise, true);
    gk_boxes_undefine(boxes, before);
    for (struct gk_touch *use = body.first; use < body.end; use++)
        use->kept = use->covered;
    define_kept(proof, uses);
}

static void need(struct gk_proof *proof, uint32_t box, uint32_t op)
{
    if (!gk_boxes_are_plainly_defined(&proof->boxes, box))
        gk_boxes_defer(&proof->boxes, box, op);
}

/* An op's own uses come first, and it does not define what it reads. */
static void follow_op(struct gk_proof *proof, uint32_t index, struct span uses)
{
    const gkrt_plan *plan = proof->plan;
    struct gk_touch *own = uses.first;
    for (; uses.first < uses.end && uses.first->leaf == index; uses.first++)
        if (access_of(proof, uses.first)->mode & GKP_READ)
            need(proof, uses.first->box, index);
    for (; own < uses.first; own++)
        if (defines(proof, own) && own->sweeper == GKP_NONE)
            gk_boxes_define(&proof->boxes, own->box);
    if (uses.first < uses.end)
        follow_control(proof, &plan->controls.at[plan->ops.at[index].control], uses);
    for (const struct gk_touch *use = uses.first; use < uses.end; use++)
        if (use->sweeper == index)
            gk_boxes_define(&proof->boxes, use->box);
}

static void follow_block(struct gk_proof *proof, uint32_t block, struct span uses)
{
    for (struct span own = {uses.first, uses.first}; own.first < uses.end; own.first = own.end) {
        uint32_t op = holder_in(proof->plan, own.first, block);
        while (own.end < uses.end && holder_in(proof->plan, own.end, block) == op)
            own.end++;
        follow_op(proof, op, own);
    }
}

gkrt_status gk_prove_defined(struct gk_proof *proof, const char *name, struct gk_touch *uses,
                             size_t count, uint32_t left)
{
    follow_block(proof, proof->block, (struct span){uses, uses + count});
    if (left != GKP_NONE)
        need(proof, left, GKP_NONE);
    bool holds;
    uint32_t op = GKP_NONE;
    if (!gk_boxes_prove_deferred(&proof->boxes, &holds, &op))
        return GK_OUT_OF_MEMORY();
    if (holds)
        return GKRT_OK;
    if (op == GKP_NONE)
        return GK_FAIL(GKRT_BAD_PLAN, "only part of the output '%s' is written", name);
    return GK_FAIL(GKRT_BAD_PLAN, "%s reads a part of '%s' that nothing has written",
                   gk_op_label(proof->plan, &proof->plan->ops.at[op]).text, name);
}
