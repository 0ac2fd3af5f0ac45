/* Converts one element to another type. These run for each element of a large file, so are
 * inline. */
#ifndef GKC_ELEMENTS_H
#define GKC_ELEMENTS_H

#include "compiler/base/gkc_math.h"
#include "compiler/base/shape.h"

/* A copy of a fixed size needs no call. */
static inline void copy_element(void *to, const void *from, size_t width)
{
    if (width == 8)
        memcpy(to, from, 8);
    else if (width == 4)
        memcpy(to, from, 4);
    else
        memcpy(to, from, width);
}

/* No one C type holds both an i64 and a u64. */
struct wide_integer {
    uint64_t bits; /* two's complement */
    bool is_negative;
};

static inline struct wide_integer load_integer(gkrt_type type, const unsigned char *bytes)
{
    size_t width = gk_types[type].size;
    bool is_negative = gk_types[type].type_class == GK_SIGNED && bytes[width - 1] >> 7;
    uint64_t bits = is_negative ? UINT64_MAX : 0;
    copy_element(&bits, bytes, width);
    return (struct wide_integer){bits, is_negative};
}

/* Avoids double rounding on the way to a float that is narrower than f64: the bits that a double
 * would round away become a sticky bit. */
static inline double integer_as_real(struct wide_integer n, gkrt_type part)
{
    uint64_t size = n.is_negative ? -n.bits : n.bits;
    double real = part == GKRT_F64 ? (double)size : odd_f64_of_u64(size);
    return n.is_negative ? -real : real;
}

static inline float load_single(const unsigned char *bytes)
{
    float single;
    memcpy(&single, bytes, sizeof single);
    return single;
}

/* Loads a real number, or a complex one's real part. `part` is the float type that it will
 * become. */
static inline double load_real(gkrt_type type, const unsigned char *bytes, gkrt_type part)
{
    double real;
    switch (part_type(type)) {
    case GKRT_F64:
        memcpy(&real, bytes, sizeof real);
        return real;
    case GKRT_F32:
        return load_single(bytes);
    case GKRT_F16:
    case GKRT_BF16:
        return gk_as_real(gk_load_number(type, bytes));
    case GKRT_BOOL:
        return *bytes != 0;
    default:
        return integer_as_real(load_integer(type, bytes), part);
    }
}

static inline double load_imaginary(gkrt_type type, const unsigned char *bytes)
{
    return part_type(type) == type ? 0 : load_real(type, bytes + gk_types[type].size / 2, GKRT_F64);
}

static inline void store_half(float value, gkrt_type type, unsigned char *bytes)
{
    uint16_t half = type == GKRT_F16 ? f16_of_f32(value) : bf16_of_f32(value);
    memcpy(bytes, &half, sizeof half);
}

static inline void store_real(double value, gkrt_type part, unsigned char *bytes)
{
    float single = (float)value;
    if (part == GKRT_F64) {
        memcpy(bytes, &value, sizeof value);
    } else if (part == GKRT_F32) {
        memcpy(bytes, &single, sizeof single);
    } else if (single == value) {
        store_half(single, part, bytes);
    } else {
        gk_store_number(gk_real(value), part, bytes);
    }
}

static inline void convert_stored_element(gkrt_type from, const unsigned char *element,
                                          gkrt_type to, unsigned char *result)
{
    gkrt_type part = part_type(to);
    /* This is how most weights are converted, and the general way takes twice as long. */
    if (from == GKRT_F32 && (to == GKRT_F16 || to == GKRT_BF16)) {
        store_half(load_single(element), to, result);
    } else if (from == to && from != GKRT_BOOL) {
        copy_element(result, element, gk_types[to].size);
    } else if (gk_is_integral(to)) {
        uint64_t bits = from == GKRT_BOOL ? *element != 0 : load_integer(from, element).bits;
        copy_element(result, &bits, gk_types[to].size);
    } else {
        store_real(load_real(from, element, part), part, result);
        if (part != to)
            store_real(load_imaginary(from, element), part, result + gk_types[part].size);
    }
}

static inline bool integer_fits(struct wide_integer n, gkrt_type type)
{
    bool is_signed = gk_types[type].type_class == GK_SIGNED;
    uint64_t most =
        type == GKRT_BOOL ? 1 : UINT64_MAX >> (64 - 8 * gk_types[type].size + is_signed);
    return n.is_negative ? is_signed && ~n.bits <= most : n.bits <= most;
}

static inline bool real_fits(double value, gkrt_type part)
{
    /* Halfway from the largest finite value to the next power of two. */
    double limit = part == GKRT_F16 ? 0x1.ffep15 : part == GKRT_BF16 ? 0x1.ffp127 : 0x1.ffffffp127;
    return part == GKRT_F64 || fabs(value) < limit || !isfinite(value);
}

static inline bool element_fits(gkrt_type from, const unsigned char *element, gkrt_type to)
{
    gkrt_type part = part_type(to);
    if (from == GKRT_F32)
        return real_fits(load_single(element), part);
    if (gk_is_integral(to))
        return (from == GKRT_BOOL && to != from) || integer_fits(load_integer(from, element), to);
    return real_fits(load_real(from, element, part), part) &&
           real_fits(load_imaginary(from, element), part);
}

#endif
