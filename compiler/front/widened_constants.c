/* A library multiplies matrices of one type. So where a constant of halves meets f32, the plan gets
 * an f32 copy of it, which no run then has to make. */
#include "compiler/front/products.h"
#include "compiler/tensors/tensor_values.h"

/* The copies take memory for as long as the plan is loaded. */
enum { MOST_WIDENED_BYTES = 1 << 30 };

static const void *widen_values(struct pool *pool, const struct buffer *halves, size_t count)
{
    size_t narrow = gk_types[halves->type].size, wide = gk_types[GKRT_F32].size;
    unsigned char *values = pool_allocate(pool, count, wide);
    if (halves->origin)
        copy_elements(halves->origin->stored, halves->type, values);
    else
        memcpy(values, halves->data, count * narrow);
    for (size_t i = count; i-- > 0;)
        gk_store_number(gk_load_number(halves->type, values + i * narrow), GKRT_F32,
                        values + i * wide);
    return values;
}

/* Returns NONE if there is no room for it. */
static uint32_t find_widened(struct elaborator *e, uint32_t original)
{
    struct buffer buffer = e->module->buffers.items[original];
    struct shape shape = buffer_shape(e->module, original);
    const char *name = pool_format(e->pool, "%s.f32", buffer.name);
    size_t index = add_to_set(e->pool, &e->constant_keys, name, strlen(name));
    if (index < e->constants.count)
        return e->constants.items[index];
    uint32_t made = NONE;
    if (e->widened_bytes + 2 * buffer.size <= MOST_WIDENED_BYTES) {
        e->widened_bytes += 2 * buffer.size;
        /* A file of another type must be rounded to halves first. */
        if (!buffer.origin ||
            (buffer.origin->stored->type != buffer.type && !e->options->skips_values)) {
            buffer.data = widen_values(e->pool, &buffer, (size_t)element_count(&shape));
            buffer.origin = NULL;
        }
        buffer.name = name;
        buffer.type = GKRT_F32;
        made = add_buffer(e->module, buffer, &shape);
    }
    POOL_PUSH(e->pool, e->constants, made);
    return made;
}

void widen_constant(struct elaborator *e, struct array *array, gkrt_type type)
{
    const struct term *term = array->term;
    if (type != GKRT_F32 || !term->view || is_gather(&term->node) || e->options->limits_memory)
        return;
    const struct buffer *buffer = buffer_of(e->ir, term->view);
    if (buffer->kind != GKRT_KIND_CONST || !is_half(buffer->type) || term->view->redrawn ||
        term->node.bits != buffer->type || buffer->is_global || is_supplied(buffer) ||
        (buffer->origin && buffer->origin->is_external))
        return;
    struct view *view = POOL_INIT(&e->ir->scratch, struct view, *term->view);
    if ((view->buffer = find_widened(e, view->buffer)) == NONE)
        return;
    view->tensor = NULL;
    view->base.type = GKRT_F32;
    struct term *load = POOL_INIT(&e->ir->scratch, struct term, *term);
    load->view = view;
    load->node.bits = GKRT_F32;
    array->term = load;
    array->type = GKRT_F32;
}
