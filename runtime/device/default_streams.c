/* Orders an own stream with CUDA's default streams. Only the per-thread one is ever named: it and
 * the legacy stream wait for each other, so it stands for both, and unlike the legacy stream it
 * does not break a capture that another thread is making. */
#include <stdlib.h>

#include "runtime/device/queue.h"

gkrt_status gk_add_partner(struct gk_stream *stream, int device, void *context)
{
    struct gk_partner *partner = calloc(1, sizeof *partner);
    if (!partner)
        return GK_OUT_OF_MEMORY();
    partner->next = stream->partners;
    stream->partners = partner;
    GK_TRY(gk_open_site(device, context, &partner->site));
    return GK_AT(&partner->site,
                 partner->site.backend->queues->create_event(GKRT_EVENT_UNTIMED, &partner->event));
}

void gk_free_partners(struct gk_stream *stream)
{
    for (struct gk_partner *partner; (partner = stream->partners); free(partner)) {
        stream->partners = partner->next;
        if (partner->event)
            GK_CLEAN_UP_AT(&partner->site,
                           partner->site.backend->queues->destroy_event(partner->event));
        if (partner->blocking_stream)
            GK_CLEAN_UP_AT(&partner->site,
                           partner->site.backend->queues->destroy_stream(partner->blocking_stream));
        gk_close_site(&partner->site);
    }
}

gkrt_status gk_refuse_default_capture(const struct gk_queues *queues)
{
    bool capturing;
    GK_TRY(queues->is_capturing(queues->default_stream, &capturing));
    return capturing
               ? GK_FAIL(
                     GKRT_BAD_ARGUMENT,
                     "this thread's default stream is being captured; to add work to the capture, "
                     "wrap that stream and enqueue on it")
               : GKRT_OK;
}

static gkrt_status follow(const struct gk_stream *stream, const struct gk_partner *partner)
{
    const struct gk_queues *queues = partner->site.backend->queues;
    GK_TRY(gk_refuse_default_capture(queues));
    GK_TRY(queues->record(partner->event, queues->default_stream));
    return queues->await(stream->native, partner->event);
}

gkrt_status gk_follow_default_streams(const struct gk_stream *stream)
{
    for (const struct gk_partner *partner = stream->partners; partner; partner = partner->next)
        GK_TRY(GK_AT(&partner->site, follow(stream, partner)));
    return GKRT_OK;
}

gkrt_status gk_lead_default_streams(const struct gk_stream *stream, void *event)
{
    const struct gk_queues *queues = stream->site.backend->queues;
    for (const struct gk_partner *partner = stream->partners; partner; partner = partner->next)
        GK_TRY(GK_AT(&partner->site, queues->await(queues->default_stream, event)));
    return GKRT_OK;
}

static gkrt_status lead_legacy(struct gk_partner *partner, void *event)
{
    const struct gk_queues *queues = partner->site.backend->queues;
    if (!partner->blocking_stream)
        GK_TRY(queues->create_stream(GKRT_STREAM_BLOCKING, &partner->blocking_stream));
    return queues->await(partner->blocking_stream, event);
}

gkrt_status gk_lead_legacy_streams(const struct gk_stream *stream, void *event)
{
    for (struct gk_partner *partner = stream->partners; partner; partner = partner->next)
        if (!gk_same_site(&partner->site, &stream->site))
            GK_TRY(GK_AT(&partner->site, lead_legacy(partner, event)));
    return GKRT_OK;
}
