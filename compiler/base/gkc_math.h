/* Arithmetic for the code that gkc generates, in C and in CUDA. It follows NumPy, and nothing in it
 * is undefined: integers wrap, dividing one by zero gives 0, and a cast to one saturates.
 *
 * On the host, a loop is vectorised if it follows GK_INDEPENDENT, in a static function that is
 * marked GK_FOR_EACH_CPU. It must not call a function such as exp_f32 under a condition: work out
 * both values first, and then choose. Each function gives the same bits in a loop and outside one.
 *
 * CUDA code is compiled by NVRTC, so it may include no header of C, C++ or the toolkit. */
#ifndef GKC_MATH_H
#define GKC_MATH_H

#ifdef __CUDACC_RTC__
/* NVRTC has no standard headers. */
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long uint64_t, uintptr_t;
#define INT8_MAX 127
#define INT16_MAX 32767
#define INT32_MAX 2147483647
#define INT64_MAX 9223372036854775807L
#define INT8_MIN (-INT8_MAX - 1)
#define INT16_MIN (-INT16_MAX - 1)
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-INT64_MAX - 1)
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define UINT32_MAX 4294967295U
#define UINT64_MAX 18446744073709551615UL
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#else
#include <math.h>
#include <stdint.h>
#endif

typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef uint8_t b8; /* a bool */
typedef uint16_t f16, bf16;
typedef float f32;
typedef double f64;

#ifdef __CUDACC__
#define GK_FUNCTION static __device__ __forceinline__
#define GK_ALIGNED(bytes) __align__(bytes)
#define GK_EXACT(name) name
#else
#define GK_FUNCTION static inline __attribute__((always_inline, unused))
#define GK_ALIGNED(bytes)
/* Other functions are not built in, or the compiler's own results would replace the library's. */
#define GK_EXACT(name) __builtin_##name
#ifdef __clang__
#define GK_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define GK_INDEPENDENT _Pragma("GCC ivdep")
#endif
#if !defined __x86_64__ || !defined __GLIBC__ || defined __clang__
#define GK_FOR_EACH_CPU
#elif defined GK_WITHOUT_FMA || __GNUC__ < 12
#define GK_FOR_EACH_CPU __attribute__((target_clones("avx2", "default")))
#else
#define GK_FOR_EACH_CPU \
    __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
/* Before 12.3, GCC fuses products with alternate sums and differences in spite of
 * -ffp-contract=off. GK_UNFUSED prevents that in complex products. Elsewhere the assembler refuses
 * the instructions, and gkc compiles the kernel again. */
#if defined GK_GENERATED && __GNUC__ == 12 && __GNUC_MINOR__ < 3
#define GK_UNFUSED(product) __builtin_assoc_barrier(product)
__asm__(".irp stem, vfmaddsub132, vfmaddsub213, vfmaddsub231, vfmsubadd132, vfmsubadd213, "
        "vfmsubadd231\n"
        ".irp type, ps, pd\n"
        ".macro \\stem\\type operands:vararg\n"
        ".error \"this needs GK_WITHOUT_FMA\"\n"
        ".endm\n"
        ".endr\n"
        ".endr\n");
#endif
#endif
/* Only generated code is linked with vector_math.c. */
#if defined GK_GENERATED && defined __x86_64__ && !defined __clang__ && \
    (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 35)
#define GK_HAS_VECTOR_MATH
#endif
#endif

#ifndef GK_UNFUSED
#define GK_UNFUSED(product) (product)
#endif

#define GK_UNARY(name, R, T, value) \
    GK_FUNCTION R name##_##T(T a)   \
    {                               \
        return (R)(value);          \
    }
#define GK_BINARY(name, R, T, value)   \
    GK_FUNCTION R name##_##T(T a, T b) \
    {                                  \
        return (R)(value);             \
    }

/* Integers. W is an unsigned type that C does not promote. */

#define GK_INTEGER(T, W, least, most)                                             \
    GK_BINARY(add, T, T, (W)a + (W)b)                                             \
    GK_BINARY(subtract, T, T, (W)a - (W)b)                                        \
    GK_BINARY(multiply, T, T, (W)a *(W)b)                                         \
    GK_UNARY(negative, T, T, 0 - (W)a)                                            \
    GK_BINARY(minimum, T, T, a < b ? a : b)                                       \
    GK_BINARY(maximum, T, T, a > b ? a : b)                                       \
    GK_UNARY(abs, T, T, a > 0 || !(least) ? a : negative_##T(a))                  \
    GK_UNARY(sign, T, T, a > 0 ? 1 : a ? -1 : 0)                                  \
    GK_BINARY(left_shift, T, T, (W)b < 8 * sizeof a ? (W)a << b : 0)              \
    GK_BINARY(right_shift, T, T,                                                  \
              (W)b < 8 * sizeof a ? a >> b : (T)(sign_##T(a) == (T)-1 ? -1 : 0))  \
    GK_FUNCTION T remainder_##T(T a, T b)                                         \
    {                                                                             \
        T rest = b == 0 || ((least) && b == (T)-1) ? 0 : (T)(a % b);              \
        return rest && (rest > 0) != (b > 0) ? (T)(rest + b) : rest;              \
    }                                                                             \
    GK_FUNCTION T floor_divide_##T(T a, T b)                                      \
    {                                                                             \
        if (b == 0 || ((least) && b == (T)-1))                                    \
            return b ? negative_##T(a) : 0;                                       \
        return (T)(a / b - (a % b && (a > 0) != (b > 0)));                        \
    }                                                                             \
    GK_FUNCTION T power_##T(T a, T b)                                             \
    {                                                                             \
        T product = 1;                                                            \
        for (W left = b > 0 ? (W)b : 0; left; left >>= 1, a = multiply_##T(a, a)) \
            product = left & 1 ? multiply_##T(product, a) : product;              \
        return product;                                                           \
    }                                                                             \
    GK_UNARY(T##_of, T, f32,                                                      \
             a >= (f32)(most)   ? (most)                                          \
             : a > (f32)(least) ? (T)a                                            \
             : a == a           ? (least)                                         \
                                : 0)                                                        \
    GK_UNARY(T##_of, T, f64,                                                      \
             a >= (f64)(most)   ? (most)                                          \
             : a > (f64)(least) ? (T)a                                            \
             : a == a           ? (least)                                         \
                                : 0)

GK_INTEGER(i8, u32, INT8_MIN, INT8_MAX)
GK_INTEGER(i16, u32, INT16_MIN, INT16_MAX)
GK_INTEGER(i32, u32, INT32_MIN, INT32_MAX)
GK_INTEGER(i64, u64, INT64_MIN, INT64_MAX)
GK_INTEGER(u8, u32, 0, UINT8_MAX)
GK_INTEGER(u16, u32, 0, UINT16_MAX)
GK_INTEGER(u32, u32, 0, UINT32_MAX)
GK_INTEGER(u64, u64, 0, UINT64_MAX)

/* An index as a gather takes it. Its check may be worked out together with that of a gather within
 * it, so one that is out of range must still do no harm. */
GK_FUNCTION i64 bound(i64 index, i64 length)
{
    index += index < 0 ? length : 0;
    return (u64)index < (u64)length ? index : 0;
}

/* Floats. `f` ends the names of their functions in C's library. */

#ifdef GK_HAS_VECTOR_MATH
/* clang-format off */
#define GK_EACH_VECTOR_FUNCTION(unary, binary) \
    unary(exp) unary(exp2) unary(expm1) unary(log) unary(log2) unary(log10) unary(log1p) \
    unary(cbrt) unary(sin) unary(cos) unary(tan) unary(asin) unary(acos) unary(atan) \
    unary(sinh) unary(cosh) unary(tanh) unary(asinh) unary(acosh) unary(atanh) unary(erf) \
    binary(atan2) binary(hypot) binary(pow)
/* clang-format on */
#define GK_VECTOR __attribute__((simd("notinbranch"), const, nothrow, leaf, visibility("hidden")))
#define GK_DECLARE_UNARY(name)       \
    GK_VECTOR f32 gk_##name##f(f32); \
    GK_VECTOR f64 gk_##name(f64);
#define GK_DECLARE_BINARY(name)           \
    GK_VECTOR f32 gk_##name##f(f32, f32); \
    GK_VECTOR f64 gk_##name(f64, f64);
GK_EACH_VECTOR_FUNCTION(GK_DECLARE_UNARY, GK_DECLARE_BINARY)
GK_DECLARE_BINARY(fmod)
#define GK_CALL(function, f) gk_##function##f

/* libmvec is slow on lanes that underflow or have no logarithm, which masks make common. */
#define GK_ADAPTED(T, f, underflow)                                               \
    GK_FUNCTION T exp_##T(T a)                                                    \
    {                                                                             \
        T power = gk_exp##f(a < (underflow) ? 0 : a);                             \
        return a < (underflow) ? 0 : power;                                       \
    }                                                                             \
    GK_FUNCTION T log_##T(T a)                                                    \
    {                                                                             \
        T logarithm = gk_log##f(a > 0 ? a : 1), other = a == 0 ? -INFINITY : NAN; \
        return a > 0 ? logarithm : other;                                         \
    }                                                                             \
    GK_BINARY(hypot, T, T, gk_hypot##f(a, b))
#else
#define GK_CALL(function, f) function##f
#define GK_ADAPTED(T, f, underflow)                                  \
    GK_LIBRARY(exp, exp, T, f)                                       \
    GK_LIBRARY(log, log, T, f)                                       \
    /* CUDA's can overflow where the smaller side does not count. */ \
    GK_BINARY(hypot, T, T,                                           \
              abs_##T(b) < abs_##T(a) * (T)0x1p-27   ? abs_##T(a)    \
              : abs_##T(a) < abs_##T(b) * (T)0x1p-27 ? abs_##T(b)    \
                                                     : hypot##f(a, b))
#endif

/* Libraries miss some cube roots of cubes, and logarithms of powers of ten. */
#define GK_EXACT_ROOTS(T, f)                                                           \
    GK_FUNCTION T log10_##T(T a)                                                       \
    {                                                                                  \
        T logarithm = GK_CALL(log10, f)(a), whole = rint_##T(logarithm);               \
        i32 n = (i32)(a > 1 && a < (T)1e23 ? whole : 0);                               \
        T power = (T)(n & 1 ? 10 : 1) * (T)(n & 2 ? 100 : 1) * (T)(n & 4 ? 1e4F : 1) * \
                  (T)(n & 8 ? 1e8F : 1) * (n & 16 ? (T)1e16 : 1);                      \
        return power == a ? whole : logarithm;                                         \
    }                                                                                  \
    GK_FUNCTION T cbrt_##T(T a)                                                        \
    {                                                                                  \
        T root = GK_CALL(cbrt, f)(a), whole = rint_##T(root);                          \
        return whole * whole * whole == a ? whole : root;                              \
    }

#define GK_LIBRARY(name, function, T, f) GK_UNARY(name, T, T, GK_CALL(function, f)(a))
#define GK_FLOAT(T, f, underflow)                                                                  \
    GK_LIBRARY(exp2, exp2, T, f)                                                                   \
    GK_LIBRARY(expm1, expm1, T, f)                                                                 \
    GK_LIBRARY(log2, log2, T, f)                                                                   \
    GK_LIBRARY(log1p, log1p, T, f)                                                                 \
    GK_LIBRARY(sin, sin, T, f)                                                                     \
    GK_LIBRARY(cos, cos, T, f)                                                                     \
    GK_LIBRARY(tan, tan, T, f)                                                                     \
    GK_LIBRARY(arcsin, asin, T, f)                                                                 \
    GK_LIBRARY(arccos, acos, T, f)                                                                 \
    GK_LIBRARY(arctan, atan, T, f)                                                                 \
    GK_LIBRARY(sinh, sinh, T, f)                                                                   \
    GK_LIBRARY(cosh, cosh, T, f)                                                                   \
    GK_LIBRARY(tanh, tanh, T, f)                                                                   \
    GK_LIBRARY(arcsinh, asinh, T, f)                                                               \
    GK_LIBRARY(arccosh, acosh, T, f)                                                               \
    GK_LIBRARY(arctanh, atanh, T, f)                                                               \
    GK_LIBRARY(erf, erf, T, f)                                                                     \
    GK_UNARY(abs, T, T, GK_EXACT(fabs##f)(a))                                                      \
    GK_UNARY(sqrt, T, T, GK_EXACT(sqrt##f)(a))                                                     \
    GK_UNARY(floor, T, T, GK_EXACT(floor##f)(a))                                                   \
    GK_UNARY(ceil, T, T, GK_EXACT(ceil##f)(a))                                                     \
    GK_UNARY(trunc, T, T, GK_EXACT(trunc##f)(a))                                                   \
    GK_UNARY(rint, T, T, GK_EXACT(rint##f)(a))                                                     \
    GK_BINARY(copysign, T, T, GK_EXACT(copysign##f)(a, b))                                         \
    GK_BINARY(arctan2, T, T, GK_CALL(atan2, f)(a, b))                                              \
    GK_EXACT_ROOTS(T, f)                                                                           \
    GK_ADAPTED(T, f, underflow)                                                                    \
    GK_BINARY(minimum, T, T, (a < b) | (a != a) ? a : b)                                           \
    GK_BINARY(maximum, T, T, (a > b) | (a != a) ? a : b)                                           \
    GK_UNARY(sign, T, T, a > 0 ? 1 : a < 0 ? -1 : a == 0 ? 0 : a)                                  \
    GK_UNARY(isnan, b8, T, a != a)                                                                 \
    GK_UNARY(isinf, b8, T, abs_##T(a) == (T)INFINITY)                                              \
    /* pow is slow, above all where the base is not positive. A common exponent that is a constant \
     * leaves no call of it. */                                                                    \
    GK_FUNCTION T power_##T(T a, T b)                                                              \
    {                                                                                              \
        int is_whole = trunc_##T(b) == b, is_odd = is_whole & (trunc_##T(b / 2) * 2 != b);         \
        T x = a == 0 ? 1 : abs_##T(a), root = sqrt_##T(x), inverse = 1 / x;                        \
        T size = GK_CALL(pow, f)(x, b), over_root = (b == (T)-0.5 ? 1 : inverse) / root;           \
        T product = b == 3 ? x * x * x : b == 4 ? x * x * (x * x) : x * root;                      \
        T of_zero = b > 0 ? 0 : b < 0 ? (T)INFINITY : b + 1;                                       \
        size = (b == 3) | (b == 4) | (b == (T)1.5) ? product : size;                               \
        size = (b == (T)-0.5) | (b == (T)-1.5) ? over_root : size;                                 \
        size = b == -1 ? inverse : size;                                                           \
        size = a == 0 ? of_zero : size;                                                            \
        size = is_odd ? copysign_##T(size, a) : size;                                              \
        return (a < 0) & (a > -INFINITY) & !is_whole ? (T)NAN : size;                              \
    }                                                                                              \
    GK_FUNCTION T fma_##T(T a, T b, T c)                                                           \
    {                                                                                              \
        return GK_EXACT(fma##f)(a, b, c);                                                          \
    }                                                                                              \
    GK_FUNCTION T remainder_##T(T a, T b)                                                          \
    {                                                                                              \
        T rest = GK_CALL(fmod, f)(a, b);                                                           \
        return rest == 0 ? copysign_##T(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;           \
    }                                                                                              \
    GK_FUNCTION T floor_divide_##T(T a, T b)                                                       \
    {                                                                                              \
        T rest = GK_CALL(fmod, f)(a, b);                                                           \
        T quotient = (a - rest) / b - (T)(rest != 0 && (rest < 0) != (b < 0));                     \
        T whole = floor_##T(quotient);                                                             \
        whole += quotient - whole > (T)0.5;                                                        \
        return b == 0 ? a / b : quotient == 0 ? copysign_##T(0, a / b) : whole;                    \
    }

GK_FLOAT(f32, f, -104)
GK_FLOAT(f64, , -746)

#ifdef __CUDACC__
GK_UNARY(f32_of, f32, f64, a)
#else
/* For an f32 that is widened again. Without the test, GCC 12 may vectorise both casts away. */
GK_UNARY(f32_of, f32, f64, isnan_f32((f32)a) ? NAN : (f32)a)
#endif

/* Complex numbers C of floats T. Above `huge` a sum may overflow, and below `tiny` a product may
 * lose digits, so such operands are scaled by a power of two: down by 4, or up by `root` squared.
 */

#define GK_OF_PARTS(name, T, C, parameters, re, im) \
    GK_FUNCTION C name##_##C parameters             \
    {                                               \
        return complex_##T(re, im);                 \
    }

#define GK_COMPLEX(T, C, huge, tiny, root)                                                        \
    typedef struct GK_ALIGNED(2 * sizeof(T)) {                                                    \
        T re, im;                                                                                 \
    } C;                                                                                          \
    GK_FUNCTION C complex_##T(T re, T im)                                                         \
    {                                                                                             \
        C z = {re, im};                                                                           \
        return z;                                                                                 \
    }                                                                                             \
    GK_UNARY(real, T, C, a.re)                                                                    \
    GK_UNARY(imag, T, C, a.im)                                                                    \
    GK_UNARY(abs, T, C, hypot_##T(a.re, a.im))                                                    \
    GK_UNARY(isnan, b8, C, isnan_##T(a.re) | isnan_##T(a.im))                                     \
    GK_UNARY(isinf, b8, C, isinf_##T(a.re) | isinf_##T(a.im))                                     \
    GK_BINARY(equal, b8, C, (a.re == b.re) & (a.im == b.im))                                      \
    GK_BINARY(not_equal, b8, C, !equal_##C(a, b))                                                 \
    GK_OF_PARTS(add, T, C, (C a, C b), a.re + b.re, a.im + b.im)                                  \
    GK_OF_PARTS(subtract, T, C, (C a, C b), a.re - b.re, a.im - b.im)                             \
    GK_OF_PARTS(multiply, T, C, (C a, C b), GK_UNFUSED(a.re *b.re) - GK_UNFUSED(a.im * b.im),     \
                GK_UNFUSED(a.re * b.im) + GK_UNFUSED(a.im * b.re))                                \
    GK_OF_PARTS(negative, T, C, (C a), -a.re, -a.im)                                              \
    GK_OF_PARTS(conj, T, C, (C a), a.re, -a.im)                                                   \
    GK_OF_PARTS(scale, T, C, (C a, T factor), GK_UNFUSED(a.re *factor), GK_UNFUSED(a.im *factor)) \
    /* GCC does not vectorise a loop in which more than four branches meet. */                    \
    GK_OF_PARTS(choose, T, C, (int is_first, C a, C b), is_first ? a.re : b.re,                   \
                is_first ? a.im : b.im)                                                           \
    GK_UNARY(size, T, C, maximum_##T(abs_##T(a.re), abs_##T(a.im)))                               \
    GK_UNARY(scaling, T, C,                                                                       \
             size_##C(a) > (huge)   ? (T)0.25                                                     \
             : size_##C(a) < (tiny) ? (root) * (root)                                             \
                                    : 1)                                                          \
    GK_UNARY(unscaling, T, C,                                                                     \
             size_##C(a) > (huge)   ? 4                                                           \
             : size_##C(a) < (tiny) ? 1 / ((root) * (root))                                       \
                                    : 1)                                                          \
    /* Smith's method, as in NumPy. */                                                            \
    GK_FUNCTION C divide_##C(C a, C b)                                                            \
    {                                                                                             \
        if (b.re == 0 && b.im == 0)                                                               \
            return complex_##T(a.re / abs_##T(b.re), a.im / abs_##T(b.re));                       \
        T factor = unscaling_##C(a) * scaling_##C(b);                                             \
        a = scale_##C(a, scaling_##C(a));                                                         \
        b = scale_##C(b, scaling_##C(b));                                                         \
        if (abs_##T(b.re) < abs_##T(b.im)) {                                                      \
            a = complex_##T(a.im, -a.re);                                                         \
            b = complex_##T(b.im, -b.re);                                                         \
        }                                                                                         \
        T ratio = b.im / b.re, inverse = 1 / (b.re + b.im * ratio);                               \
        C numerator =                                                                             \
            complex_##T(a.re + GK_UNFUSED(a.im * ratio), a.im - GK_UNFUSED(a.re * ratio));        \
        return scale_##C(scale_##C(numerator, inverse), factor);                                  \
    }                                                                                             \
    GK_FUNCTION C sqrt_##C(C a)                                                                   \
    {                                                                                             \
        C scaled = scale_##C(a, scaling_##C(a));                                                  \
        T mean = (abs_##C(scaled) + abs_##T(scaled.re)) / 2;                                      \
        T large = sqrt_##T(isinf_##T(a.re) ? (T)INFINITY : mean) * sqrt_##T(unscaling_##C(a));    \
        T small = large == 0 ? 0 : abs_##T(a.im) / (2 * large);                                   \
        if (isinf_##T(a.im))                                                                      \
            return complex_##T((T)INFINITY, a.im);                                                \
        return complex_##T(a.re < 0 ? small : large,                                              \
                           copysign_##T(a.re < 0 ? large : small, a.im));                         \
    }

/* Near 1, the logarithm needs the digits that rounding the two squares would lose. */
#define GK_COMPLEX_LOG(T, C)                                                                \
    GK_FUNCTION C log_##C(C a)                                                              \
    {                                                                                       \
        T x = size_##C(a), y = minimum_##T(abs_##T(a.re), abs_##T(a.im)), half = (T)0.5;    \
        T angle = arctan2_##T(a.im, a.re), xx = x * x, yy = y * y, factor = scaling_##C(a); \
        T excess = xx < half ? (xx - half) + (yy - half) : (xx - 1) + yy;                   \
        T near = log1p_##T(excess + (fma_##T(x, x, -xx) + fma_##T(y, y, -yy))) / 2;         \
        T far = log_##T(abs_##C(scale_##C(a, factor))) - log_##T(factor);                   \
        return complex_##T(x >= half && x < 2 ? near : far, angle);                         \
    }

/* Above `steep`, exp overflows, though its product with a sine or a cosine may not. It is then
 * taken as the fourth power of `root`. */
#define GK_COMPLEX_EXP(T, C, steep)                                                            \
    GK_FUNCTION T times_fourth_power_##T(T factor, T root, T share)                            \
    {                                                                                          \
        return factor == 0 ? factor : factor * root * share * root * root * root;              \
    }                                                                                          \
    /* The parts are `even` times cosh(x), and `odd` times sinh(x). */                         \
    GK_FUNCTION C hyperbolic_##C(T even, T odd, T x)                                           \
    {                                                                                          \
        T root = exp_##T(abs_##T(x) / 4), half = (T)0.5;                                       \
        T re = even * cosh_##T(x), im = odd * sinh_##T(x);                                     \
        if (!(abs_##T(x) < (steep))) {                                                         \
            re = times_fourth_power_##T(even, root, half);                                     \
            im = times_fourth_power_##T(x < 0 ? -odd : odd, root, half);                       \
        }                                                                                      \
        return complex_##T(re, x == 0 && odd != odd ? x : im);                                 \
    }                                                                                          \
    GK_FUNCTION C exp_##C(C a)                                                                 \
    {                                                                                          \
        T cosine = cos_##T(a.im), sine = sin_##T(a.im);                                        \
        T power = exp_##T(a.re < (steep) ? a.re : a.re / 4);                                   \
        C beyond = complex_##T(times_fourth_power_##T(cosine, power, 1),                       \
                               times_fourth_power_##T(sine, power, 1));                        \
        C z = choose_##C(a.re < (steep), scale_##C(complex_##T(cosine, sine), power), beyond); \
        C limit = choose_##C(a.re < 0, complex_##T(0, 0), complex_##T(a.re, sine));            \
        return choose_##C(isinf_##T(a.re) & isnan_##T(sine), limit, z);                        \
    }                                                                                          \
    GK_FUNCTION C sin_##C(C a)                                                                 \
    {                                                                                          \
        T sine = sin_##T(a.re);                                                                \
        C z = hyperbolic_##C(sine, cos_##T(a.re), a.im);                                       \
        return sine != sine && isinf_##T(a.im) ? complex_##T(sine, a.im) : z;                  \
    }                                                                                          \
    GK_FUNCTION C cos_##C(C a)                                                                 \
    {                                                                                          \
        T sine = sin_##T(a.re);                                                                \
        C z = hyperbolic_##C(cos_##T(a.re), -sine, a.im);                                      \
        return sine != sine && isinf_##T(a.im) ? complex_##T((T)INFINITY, sine) : z;           \
    }

GK_COMPLEX(f32, c64, 0x1p124F, 0x1p-100F, 0x1p25F)
GK_COMPLEX(f64, c128, 0x1p1020, 0x1p-960, 0x1p57)
GK_COMPLEX_LOG(f32, c64)
GK_COMPLEX_LOG(f64, c128)
GK_COMPLEX_EXP(f32, c64, 88)
GK_COMPLEX_EXP(f64, c128, 709)

/* As in NumPy, a small whole power is a product, so it is exact where that is. */
GK_FUNCTION c128 power_c128(c128 a, c128 b)
{
    if (b.re == 0 && b.im == 0)
        return complex_f64(1, 0);
    if (a.re == 0 && a.im == 0)
        return b.re > 0 ? complex_f64(0, 0) : complex_f64(NAN, NAN);
    if (b.im == 0 && abs_f64(b.re) < 100 && b.re == trunc_f64(b.re)) {
        c128 product = a, square = a;
        for (u32 left = (u32)abs_f64(b.re) - 1; left; left >>= 1) {
            product = left & 1 ? multiply_c128(product, square) : product;
            square = multiply_c128(square, square);
        }
        /* A product beyond the normal range may have a reciprocal within it. */
        if (b.re > 0 ? !isnan_c128(product)
                     : size_c128(product) >= 0x1p-1022 && size_c128(product) < INFINITY)
            return b.re > 0 ? product : divide_c128(complex_f64(1, 0), product);
    }
    return exp_c128(multiply_c128(b, log_c128(a)));
}

/* In f32, the logarithm's rounding error would be multiplied by the exponent. */
GK_FUNCTION c64 power_c64(c64 a, c64 b)
{
    c128 power = power_c128(complex_f64(a.re, a.im), complex_f64(b.re, b.im));
    return complex_f32(f32_of_f64(power.re), f32_of_f64(power.im));
}

/* Knuth's exact sum: `lost` collects what rounding drops. It is no use once the sum overflows. */
#define GK_COMPENSATED(T, add, subtract)                                              \
    GK_FUNCTION T add_keeping_##T(T a, T b, T *lost)                                  \
    {                                                                                 \
        T sum = add(a, b), kept = subtract(sum, a);                                   \
        *lost = add(*lost, add(subtract(a, subtract(sum, kept)), subtract(b, kept))); \
        return sum;                                                                   \
    }                                                                                 \
    GK_FUNCTION T restore_##T(T sum, T lost)                                          \
    {                                                                                 \
        return isnan_##T(lost) ? sum : add(sum, lost);                                \
    }
GK_BINARY(add, f64, f64, a + b)
GK_BINARY(subtract, f64, f64, a - b)
GK_COMPENSATED(f64, add_f64, subtract_f64)
GK_COMPENSATED(c128, add_c128, subtract_c128)

/* Half precision */

union gk_word {
    f32 value;
    u32 bits;
};

GK_FUNCTION u32 bits_of(f32 value)
{
    union gk_word word;
    word.value = value;
    return word.bits;
}

GK_FUNCTION f32 from_bits(u32 bits)
{
    union gk_word word;
    word.bits = bits;
    return word.value;
}

/* Its last bit is set if it is inexact, so rounding it to a half is like rounding the f64. */
GK_FUNCTION f32 to_odd(f64 a)
{
    f32 nearest = f32_of_f64(a);
    u32 truncated = bits_of(nearest) - (abs_f64((f64)nearest) > abs_f64(a));
    return from_bits(truncated | ((f64)nearest != a));
}

/* The same from a 64-bit integer to an f64. */
GK_UNARY(odd_f64_of, f64, u64, a >> 53 ? (a | ((a & 0x7ff) + 0x7ff)) & ~(u64)0x7ff : a)
GK_UNARY(odd_f64_of, f64, i64, a < 0 ? -odd_f64_of_u64(0 - (u64)a) : odd_f64_of_u64((u64)a))

GK_UNARY(f32_of, f32, bf16, from_bits((u32)a << 16))
GK_UNARY(bf16_of, bf16, f32, a != a ? 0x7fc0 : (bits_of(a) + 0x7fff + (bits_of(a) >> 16 & 1)) >> 16)

#ifdef __CUDACC__
GK_FUNCTION f32 f32_of_f16(f16 a)
{
    f32 wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(a));
    return wide;
}

GK_FUNCTION f16 f16_of_f32(f32 a)
{
    f16 narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow) : "f"(a));
    return narrow;
}
#else
/* These have no branches, so that loops over them are vectorised. */
GK_FUNCTION f32 f32_of_f16(f16 a)
{
    u32 size = a & 0x7fffU, subnormal = bits_of((f32)(i32)size * 0x1p-24F);
    u32 normal = (size << 13) + (size < 0x7c00 ? 112U << 23 : 224U << 23);
    return from_bits((a & 0x8000U) << 16 | (size < 0x400 ? subnormal : normal));
}

GK_FUNCTION f16 f16_of_f32(f32 a)
{
    u32 size = bits_of(a) & 0x7fffffffU;
    /* Beside 0.5, an f32's last place is a subnormal half's, so the addition does the rounding. */
    u32 subnormal = bits_of(from_bits(size) + 0.5F) - bits_of(0.5F);
    u32 normal = (size - (112U << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    u32 finite = size < 113U << 23 ? subnormal : minimum_u32(normal, 0x7c00);
    return (f16)((bits_of(a) >> 16 & 0x8000) | (size > 0x7f800000 ? 0x7e00 : finite));
}
#endif

/* argmax: the greatest value, or a NaN; and of equal ones, the first. */

#define GK_BEST(T)                                                                   \
    typedef struct {                                                                 \
        T value;                                                                     \
        i64 index;                                                                   \
    } best_##T;                                                                      \
    GK_FUNCTION best_##T candidate_##T(T value, i64 index)                           \
    {                                                                                \
        best_##T best = {value, index};                                              \
        return best;                                                                 \
    }                                                                                \
    GK_FUNCTION best_##T better_##T(best_##T a, best_##T b)                          \
    {                                                                                \
        int a_is_nan = isnan_f64((f64)a.value), b_is_nan = isnan_f64((f64)b.value);  \
        int is_tie = a.value == b.value || (a_is_nan && b_is_nan);                   \
        return (is_tie ? a.index < b.index : a_is_nan || a.value > b.value) ? a : b; \
    }

GK_BEST(i64)
GK_BEST(u64)
GK_BEST(f64)

#endif
