#include "compiler/tensors/tensor_values.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "compiler/tensors/elements.h"

enum { PIECE = 8 << 20 };

static size_t piece_at(const struct stored_tensor *t, size_t at)
{
    return MIN(PIECE, t->size - at);
}

/* Releases the pages of the piece at `at`, and returns where the next piece begins. */
static size_t leave_piece(const struct stored_tensor *t, size_t at)
{
    if (t->is_mapped)
        gk_drop_pages(t->bytes + at, piece_at(t, at));
    return at + PIECE;
}

#define EACH_PIECE(at, t) for (size_t at = 0; at < (t)->size; at = leave_piece(t, at))

bool is_stored_plainly(const struct stored_tensor *t)
{
    return !(t->column_major && t->shape.rank > 1) &&
           !(t->big_endian && gk_types[t->type].size > 1);
}

bool needs_conversion(const struct stored_tensor *t, gkrt_type type)
{
    return type != t->type || type == GKRT_BOOL || !is_stored_plainly(t);
}

static int kind_of(gkrt_type type)
{
    static const int kinds[] = {
        [GK_BOOLEAN] = 0, [GK_SIGNED] = 1, [GK_UNSIGNED] = 1, [GK_FLOAT] = 2, [GK_COMPLEX] = 3};
    return kinds[gk_types[type].type_class];
}

bool can_convert(gkrt_type from, gkrt_type to)
{
    return kind_of(from) <= kind_of(to);
}

/* Returns an element's little-endian bytes, using `spare` if they have to be reversed. */
static const unsigned char *read_element(const struct stored_tensor *t, size_t at,
                                         unsigned char *spare)
{
    if (!t->big_endian)
        return t->bytes + at;
    for (size_t byte = 0; byte < gk_types[t->type].size; byte++)
        spare[byte] = t->bytes[at + (byte ^ (gk_types[part_type(t->type)].size - 1))];
    return spare;
}

/* Goes through the stored elements in their order, and knows where each belongs in row-major. */
struct cursor {
    uint32_t rank;
    size_t index, positions[GKRT_MAX_RANK], extents[GKRT_MAX_RANK], steps[GKRT_MAX_RANK];
};

static struct cursor first_element(const struct stored_tensor *t)
{
    struct cursor c = {.rank = t->shape.rank};
    size_t step = 1;
    for (uint32_t axis = c.rank; axis-- > 0; step *= (size_t)t->shape.extents[axis]) {
        uint32_t turn = t->column_major ? axis : c.rank - 1 - axis;
        c.extents[turn] = (size_t)t->shape.extents[axis];
        c.steps[turn] = step;
    }
    return c;
}

static void next_element(struct cursor *c)
{
    for (uint32_t turn = 0; turn < c->rank; turn++) {
        c->index += c->steps[turn];
        if (++c->positions[turn] < c->extents[turn])
            return;
        c->index -= c->positions[turn] * c->steps[turn];
        c->positions[turn] = 0;
    }
}

void copy_elements(const struct stored_tensor *t, gkrt_type type, unsigned char *to)
{
    size_t width = gk_types[t->type].size, new_width = gk_types[type].size;
    unsigned char spare[GK_MAX_ELEMENT_SIZE] = {0};
    struct cursor cursor = first_element(t);
    EACH_PIECE(start, t) {
        size_t end = start + piece_at(t, start);
        if (!needs_conversion(t, type)) {
            memcpy(to + start, t->bytes + start, end - start);
            continue;
        }
        for (size_t at = start; at < end; at += width, next_element(&cursor))
            convert_stored_element(t->type, read_element(t, at, spare), type,
                                   to + cursor.index * new_width);
    }
}

/* The index of the element that has `count` others before it in the file. */
static struct text index_text(const struct stored_tensor *t, uint64_t count)
{
    uint32_t rank = t->shape.rank;
    struct shape index = {.rank = rank};
    for (uint32_t turn = 0; turn < rank; turn++) {
        uint32_t axis = t->column_major ? turn : rank - 1 - turn;
        index.extents[t->is_transposed ? rank - 1 - axis : axis] =
            (int64_t)(count % (uint64_t)t->shape.extents[axis]);
        count /= (uint64_t)t->shape.extents[axis];
    }
    return extents_text(&index);
}

bool find_misfit(const struct stored_tensor *t, gkrt_type type, struct misfit *misfit)
{
    size_t width = gk_types[t->type].size;
    unsigned char spare[GK_MAX_ELEMENT_SIZE] = {0};
    EACH_PIECE(start, t)
        for (size_t at = start, end = start + piece_at(t, start); at < end; at += width) {
            const unsigned char *element = read_element(t, at, spare);
            if (element_fits(t->type, element, type))
                continue;
            misfit->index = index_text(t, at / width);
            misfit->value = gk_format_element(t->type == GKRT_BOOL ? GKRT_U8 : t->type, element);
            return true;
        }
    return false;
}

uint64_t hash_stored_bytes(const struct stored_tensor *t)
{
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_64bits_reset(&state);
    EACH_PIECE(at, t)
        XXH3_64bits_update(&state, t->bytes + at, piece_at(t, at));
    return XXH3_64bits_digest(&state);
}
