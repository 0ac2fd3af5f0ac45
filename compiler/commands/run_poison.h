/* A private copy of one tensor argument, between two red zones. Every element that the kernel may
 * not read holds poison: the red zones, the gaps of a strided view, and all of an `out`. */
#ifndef GKC_RUN_POISON_H
#define GKC_RUN_POISON_H

#include "compiler/base/text.h"
#include "compiler/commands/run.h"

struct poisoned_copy {
    const char *name; /* of the parameter; NULL for one passed by value */
    const struct gkp_access *view;
    struct present_view present;
    bool scratch;
    bool holds_partials; /* of a generated reduction, which may use only some of its room */
    size_t width;
    struct pool pool;            /* holds its arrays */
    size_t redzone, span, count; /* elements: before the view, in it, and in all */
    unsigned char *modes;        /* by element: GKP_READ and GKP_WRITE */
    unsigned char *original;     /* the span as it really is */
    unsigned char *image;        /* all of it, before and then after a trial */
    unsigned char *kept;         /* the span after the first trial */
    bool *changed;               /* by element of the span: some trial left it without its poison */
    unsigned char inner_poison, outer_poison;
    void *real;
    const struct gk_device_context *context; /* of its op */
    struct gk_memory memory;
    union gk_slot slot;
};

gkrt_status open_poisoned_copy(gkrt_instance *instance, const struct gkp_op *op, uint32_t argument,
                               struct poisoned_copy *g);
void close_poisoned_copy(struct poisoned_copy *g);
gkrt_status upload_copy(gkrt_instance *instance, struct poisoned_copy *g);
gkrt_status download_copy(gkrt_instance *instance, struct poisoned_copy *g);
/* Copies what the first trial wrote to the real tensor. */
gkrt_status commit_copy(gkrt_instance *instance, struct poisoned_copy *g);

/* These look at a trial's result. They return an element, counted from the start of the first red
 * zone, or SIZE_MAX. */
size_t find_forbidden_write(const struct poisoned_copy *g);
/* `run`: how many bytes in a row must have kept their poison. */
size_t find_unwritten(const struct poisoned_copy *g, size_t run);
/* Notes which elements changed, and mixes what was written into `digest`. */
uint64_t record_results(struct poisoned_copy *g, uint64_t digest);

/* "[3, 0]", or how far outside the view an element is. */
struct text describe_element(const struct poisoned_copy *g, size_t element);

#endif
