/* A cache that replaces lines at random. It knows how many of each buffer's bytes it holds, but not
 * which. Bytes that miss take free room first, and after that push out a share of every buffer. */
#include "compiler/passes/costs.h"

/* Large GPUs have two halves, each with its own copy of the lines that both read. */
static const double usable = 0.7;

struct held {
    const struct op *last_user;
    const struct access *view; /* the latest */
    double bytes, evicted;     /* as of when the cache had evicted so many */
};

struct cache_model {
    const struct module *module;
    const struct block *block;
    double capacity;
    struct held *buffers;
    struct device_cache {
        double room, evicted;
    } devices[GKP_MAX_DEVICES];
};

struct cache_model *new_cache_model(const struct module *module, const struct machine *machine)
{
    struct cache_model *c = NEW_ARRAY(struct cache_model, 1);
    c->module = module;
    c->capacity = usable * (double)machine->cache;
    c->buffers = NEW_ARRAY(struct held, module->buffers.count);
    return c;
}

void begin_block(struct cache_model *c, const struct block *block)
{
    c->block = block;
    for (size_t i = 0; i < COUNT_OF(c->devices); i++)
        c->devices[i] = (struct device_cache){.room = c->capacity};
    EACH(op, block->ops)
        EACH_ACCESS(access, c->module, op)
            if (access->buffer != NONE)
                c->buffers[access->buffer] = (struct held){.last_user = op};
}

static struct device_cache *bring_up_to_date(struct cache_model *c, const struct op *op,
                                             struct held *held)
{
    struct device_cache *device = &c->devices[op->place % GKP_MAX_DEVICES];
    held->bytes *= MAX(1 - MAX(device->evicted - held->evicted, 0) / MAX(c->capacity, 1), 0);
    held->evicted = device->evicted;
    return device;
}

struct traffic touch_view(struct cache_model *c, const struct op *op, const struct access *view,
                          struct traffic bytes)
{
    struct held *held = &c->buffers[view->buffer];
    struct device_cache *device = bring_up_to_date(c, op, held);
    /* What is held may be anywhere in the buffer, unless this view put it there. */
    bool is_same = held->view && held->view->offset == view->offset &&
                   held->view->layout == view->layout && view->dynamic_offset == NONE;
    double extent = is_same ? bytes_of_view(c->module, view)
                            : (double)c->module->buffers.items[view->buffer].size,
           touched = MAX(bytes.read, bytes.written),
           missing = touched > c->capacity ? 1 : MAX(1 - held->bytes / MAX(extent, 1), 0),
           added = missing * touched, evicted = MAX(added - device->room, 0);
    device->room -= added - evicted;
    held->evicted = device->evicted += evicted;
    held->bytes = MIN(held->bytes + added, c->capacity);
    held->view = view;
    /* A store reaches memory only when its line is evicted. */
    return (struct traffic){missing * bytes.read, bytes.written * evicted / MAX(touched, 1)};
}

void end_op(struct cache_model *c, const struct op *op)
{
    EACH_ACCESS(access, c->module, op) {
        if (access->buffer == NONE)
            continue;
        const struct buffer *buffer = &c->module->buffers.items[access->buffer];
        struct held *held = &c->buffers[access->buffer];
        if (held->last_user != op || buffer->kind != KIND_TEMP ||
            &c->module->blocks.items[buffer->block] != c->block)
            continue;
        struct device_cache *device = bring_up_to_date(c, op, held);
        device->room = MIN(device->room + held->bytes, c->capacity);
        held->bytes = 0;
    }
}

void cache_model_free(struct cache_model *c)
{
    free(c->buffers);
    free(c);
}
