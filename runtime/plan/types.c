/* Element types, and numbers to and from their bytes. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "runtime/plan/number.h"

const struct gk_type gk_types[GK_TYPE_COUNT] = {
    [GKRT_I8] = {"i8", 1, GK_SIGNED},      [GKRT_I16] = {"i16", 2, GK_SIGNED},
    [GKRT_I32] = {"i32", 4, GK_SIGNED},    [GKRT_I64] = {"i64", 8, GK_SIGNED},
    [GKRT_U8] = {"u8", 1, GK_UNSIGNED},    [GKRT_U16] = {"u16", 2, GK_UNSIGNED},
    [GKRT_U32] = {"u32", 4, GK_UNSIGNED},  [GKRT_U64] = {"u64", 8, GK_UNSIGNED},
    [GKRT_F16] = {"f16", 2, GK_FLOAT},     [GKRT_BF16] = {"bf16", 2, GK_FLOAT},
    [GKRT_F32] = {"f32", 4, GK_FLOAT},     [GKRT_F64] = {"f64", 8, GK_FLOAT},
    [GKRT_C64] = {"c64", 8, GK_COMPLEX},   [GKRT_C128] = {"c128", 16, GK_COMPLEX},
    [GKRT_BOOL] = {"bool", 1, GK_BOOLEAN},
};

static int fraction_bits(gkrt_type half)
{
    return half == GKRT_F16 ? 10 : 7;
}

/* Straight from the double: going through a float would round twice. */
static uint16_t to_half(double value, int fraction)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t sign = bits >> 63 << 15, infinity = 0x7fff >> fraction << fraction;
    if (isnan(value))
        return (uint16_t)(sign | infinity | 1U << (fraction - 1));
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023 + (0x3fff >> fraction);
    int dropped = 52 - fraction + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53)
        return (uint16_t)sign;
    uint64_t significand = (bits & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52;
    uint64_t kept = significand >> dropped, half = UINT64_C(1) << (dropped - 1);
    uint64_t rest = significand & (2 * half - 1);
    kept += rest > half || (rest == half && (kept & 1));
    /* The leading bit, and any carry out of it, count towards the exponent. */
    uint64_t magnitude = kept + (exponent < 1 ? 0 : (uint64_t)(exponent - 1) << fraction);
    return (uint16_t)(sign | (magnitude < infinity ? magnitude : infinity));
}

/* Rounds to odd, so that rounding the result again gives what a single rounding would. */
static double to_odd_double(int64_t integer)
{
    uint64_t size = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    if (size >> 53)
        size = (size | ((size & 0x7ff) + 0x7ff)) & ~UINT64_C(0x7ff);
    return integer < 0 ? -(double)size : (double)size;
}

static double from_half(uint16_t bits, int fraction)
{
    int exponent = (bits & 0x7fff) >> fraction, mantissa = bits & ((1 << fraction) - 1);
    double magnitude = mantissa ? NAN : INFINITY;
    if (exponent != 0x7fff >> fraction) {
        int power = (exponent ? exponent : 1) - (0x3fff >> fraction) - fraction;
        uint64_t scale_bits = (uint64_t)(power + 1023) << 52;
        memcpy(&magnitude, &scale_bits, sizeof magnitude);
        magnitude *= exponent ? mantissa + (1 << fraction) : mantissa;
    }
    return bits >> 15 ? -magnitude : magnitude;
}

struct gk_number gk_load_number(gkrt_type type, const void *bytes)
{
    union {
        uint64_t bits;
        uint16_t half;
        float f32;
        double f64;
    } value = {0};
    uint32_t size = gk_types[type].size;
    if (gk_types[type].type_class == GK_COMPLEX)
        return gk_fault("a complex scalar cannot be used in arithmetic");
    memcpy(&value, bytes, size);
    if (gk_types[type].type_class == GK_FLOAT)
        return gk_real(size == 2   ? from_half(value.half, fraction_bits(type))
                       : size == 4 ? value.f32
                                   : value.f64);
    if (type == GKRT_BOOL)
        return gk_integer(value.bits != 0);
    if (type == GKRT_U64 && value.bits > INT64_MAX)
        return gk_fault("a u64 scalar of 2^63 or more cannot be used in arithmetic");
    uint64_t sign = gk_types[type].type_class == GK_SIGNED ? UINT64_C(1) << (8 * size - 1) : 0;
    return gk_integer((int64_t)((value.bits ^ sign) - sign));
}

static bool integer_fits(int64_t value, gkrt_type type)
{
    uint32_t bits = type == GKRT_BOOL ? 1 : 8 * gk_types[type].size;
    if (gk_types[type].type_class != GK_SIGNED)
        return value >= 0 && (bits == 64 || value >> bits == 0);
    return value >> (bits - 1) == 0 || value >> (bits - 1) == -1;
}

const char *gk_store_number(struct gk_number number, gkrt_type type, void *bytes)
{
    if (number.kind == GK_FAULT)
        return number.fault;
    memset(bytes, 0, gk_types[type].size);
    if (gk_is_integral(type)) {
        if (number.kind != GK_INTEGER)
            return "a float is given where an integer is needed";
        if (!integer_fits(number.integer, type))
            return "the integer does not fit its type";
        memcpy(bytes, &number.integer, gk_types[type].size);
    } else if (type == GKRT_F16 || type == GKRT_BF16) {
        double wide = number.kind == GK_REAL ? number.real : to_odd_double(number.integer);
        uint16_t half = to_half(wide, fraction_bits(type));
        memcpy(bytes, &half, sizeof half);
    } else if (type == GKRT_F32 || type == GKRT_C64) {
        float single = number.kind == GK_REAL ? (float)number.real : (float)number.integer;
        memcpy(bytes, &single, sizeof single);
    } else {
        double real = gk_as_real(number);
        memcpy(bytes, &real, sizeof real);
    }
    return NULL;
}

struct gk_element_text gk_format_element(gkrt_type type, const void *bytes)
{
    struct gk_element_text s;
    gkrt_type part = type == GKRT_C64 ? GKRT_F32 : type == GKRT_C128 ? GKRT_F64 : type;
    struct gk_number n = gk_load_number(type == GKRT_U64 ? GKRT_I64 : part, bytes);
    if (part != type)
        snprintf(s.text, sizeof s.text, "%g%+gj", n.real,
                 gk_load_number(part, (const char *)bytes + gk_types[part].size).real);
    else if (n.kind == GK_REAL)
        snprintf(s.text, sizeof s.text, "%g", n.real);
    else if (type == GKRT_U64)
        snprintf(s.text, sizeof s.text, "%llu", (unsigned long long)n.integer);
    else
        snprintf(s.text, sizeof s.text, "%lld", (long long)n.integer);
    return s;
}
