/* Orders the runtime's own streams with CUDA's default streams. Only the per-thread default stream
 * is used here. It and the legacy stream wait for each other, so it stands for both, and unlike the
 * legacy stream it does not break a capture that another thread is making. */
#include <stdlib.h>

#include "runtime/device/queue.h"

gkrt_status gk_link_default_streams(struct gk_stream *stream, int device, void *native_context)
{
    struct gk_default_link *link = calloc(1, sizeof *link);
    if (!link)
        return GK_OUT_OF_MEMORY();
    link->next = stream->default_links;
    stream->default_links = link;
    GK_TRY(gk_open_context(device, native_context, &link->context));
    return GK_IN(&link->context,
                 link->context.backend->queues->create_event(GKRT_EVENT_UNTIMED, &link->event));
}

void gk_free_default_links(struct gk_stream *stream)
{
    for (struct gk_default_link *link; (link = stream->default_links); free(link)) {
        stream->default_links = link->next;
        if (link->event)
            GK_CLEAN_UP_IN(&link->context,
                           link->context.backend->queues->destroy_event(link->event));
        if (link->blocking_stream)
            GK_CLEAN_UP_IN(&link->context,
                           link->context.backend->queues->destroy_stream(link->blocking_stream));
        gk_close_context(&link->context);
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

static gkrt_status follow(const struct gk_stream *stream, const struct gk_default_link *link)
{
    const struct gk_queues *queues = link->context.backend->queues;
    GK_TRY(gk_refuse_default_capture(queues));
    GK_TRY(queues->record(link->event, queues->default_stream));
    return queues->await(stream->native, link->event);
}

gkrt_status gk_follow_default_streams(const struct gk_stream *stream)
{
    for (const struct gk_default_link *link = stream->default_links; link; link = link->next)
        GK_TRY(GK_IN(&link->context, follow(stream, link)));
    return GKRT_OK;
}

gkrt_status gk_lead_default_streams(const struct gk_stream *stream, void *event)
{
    const struct gk_queues *queues = stream->context.backend->queues;
    for (const struct gk_default_link *link = stream->default_links; link; link = link->next)
        GK_TRY(GK_IN(&link->context, queues->await(queues->default_stream, event)));
    return GKRT_OK;
}

static gkrt_status lead_legacy(struct gk_default_link *link, void *event)
{
    const struct gk_queues *queues = link->context.backend->queues;
    if (!link->blocking_stream)
        GK_TRY(queues->create_stream(GKRT_STREAM_BLOCKING, &link->blocking_stream));
    return queues->await(link->blocking_stream, event);
}

gkrt_status gk_lead_legacy_streams(const struct gk_stream *stream, void *event)
{
    for (struct gk_default_link *link = stream->default_links; link; link = link->next)
        if (!gk_same_context(&link->context, &stream->context))
            GK_TRY(GK_IN(&link->context, lead_legacy(link, event)));
    return GKRT_OK;
}
