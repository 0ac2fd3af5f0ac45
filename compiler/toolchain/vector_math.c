/* gkc links this into generated host code. It defines gk_expf and the like of gkc_math.h, for one
 * number and for each width of vector in the x86-64 vector function ABI.
 *
 * glibc's libmvec rounds differently at each width, and libm differently again. So each of these
 * calls the widest version that the processor has, with copies of its arguments in the spare lanes.
 * An element then gets the same bits in a loop's body, in its tail and outside any loop.
 *
 * It is in assembly language because the 240 functions would take a second to compile as C. */
#include <gkc_math.h>

#ifdef GK_HAS_VECTOR_MATH

/* In bytes. It is at least as wide as the vectors of any clone that GK_FOR_EACH_CPU may choose. */
__attribute__((visibility("hidden"))) int gk_vector_width;

__attribute__((constructor)) static void find_vector_width(void)
{
    __builtin_cpu_init();
    gk_vector_width = __builtin_cpu_supports("avx512f") ? 64
                      : __builtin_cpu_supports("avx2")  ? 32
                                                        : 16;
}

__asm__(
    /* Each has its own section, so that the linker drops those that are not used. */
    ".macro gk_begin symbol\n"
    "    .pushsection .text.\\symbol, \"ax\", @progbits\n"
    "    .globl \\symbol\n"
    "    .hidden \\symbol\n"
    "    .type \\symbol, @function\n"
    "    .p2align 4\n"
    "\\symbol:\n"
    ".endm\n"

    /* A caller that does not use AVX would be slowed down by what is left in the upper lanes. */
    ".macro gk_call_and_clear symbol\n"
    "    sub $8, %rsp\n"
    "    call *\\symbol@GOTPCREL(%rip)\n"
    "    add $8, %rsp\n"
    "    vzeroupper\n"
    "    ret\n"
    ".endm\n"

    /* `v` has a letter for each argument. `s` is s or d, and the rest are numbers of lanes. */
    ".macro gk_define name, v, s, b, d, e\n"
    "gk_begin _ZGVeN\\e\\v\\()_gk_\\name\n"
    "    jmp *_ZGVeN\\e\\v\\()_\\name@GOTPCREL(%rip)\n"
    ".popsection\n"

    "gk_begin _ZGVdN\\d\\v\\()_gk_\\name\n"
    "    cmpl $32, gk_vector_width(%rip)\n"
    "    ja 1f\n"
    "    jmp *_ZGVdN\\d\\v\\()_\\name@GOTPCREL(%rip)\n"
    "1:  vinsertf64x4 $1, %ymm0, %zmm0, %zmm0\n"
    "    vinsertf64x4 $1, %ymm1, %zmm1, %zmm1\n"
    "    jmp *_ZGVeN\\e\\v\\()_\\name@GOTPCREL(%rip)\n"
    ".popsection\n"

    "gk_begin _ZGVbN\\b\\v\\()_gk_\\name\n"
    "    cmpl $32, gk_vector_width(%rip)\n"
    "    jae 1f\n"
    "    jmp *_ZGVbN\\b\\v\\()_\\name@GOTPCREL(%rip)\n"
    "1:  ja 2f\n"
    "    vinsertf128 $1, %xmm0, %ymm0, %ymm0\n"
    "    vinsertf128 $1, %xmm1, %ymm1, %ymm1\n"
    "    gk_call_and_clear _ZGVdN\\d\\v\\()_\\name\n"
    "2:  vshuff32x4 $0, %zmm0, %zmm0, %zmm0\n"
    "    vshuff32x4 $0, %zmm1, %zmm1, %zmm1\n"
    "    gk_call_and_clear _ZGVeN\\e\\v\\()_\\name\n"
    ".popsection\n"

    "gk_begin gk_\\name\n"
    "    shufp\\s $0, %xmm0, %xmm0\n"
    "    shufp\\s $0, %xmm1, %xmm1\n"
    "    jmp _ZGVbN\\b\\v\\()_gk_\\name\n"
    ".popsection\n"
    ".endm\n");

#define DEFINE(name, v)                                  \
    __asm__("gk_define " #name "f, " v ", s, 4, 8, 16\n" \
            "gk_define " #name ", " v ", d, 2, 4, 8\n");
#define DEFINE_UNARY(name) DEFINE(name, "v")
#define DEFINE_BINARY(name) DEFINE(name, "vv")
GK_EACH_VECTOR_FUNCTION(DEFINE_UNARY, DEFINE_BINARY)

/* libmvec has no fmod. It is exact, so any method gives the same bits. While the quotient is below
 * `most`, a fused multiply-add takes its multiple away without rounding. */
#define HIDDEN __attribute__((visibility("hidden")))
#define DEFINE_FMOD(T, I, f, isa, lanes, features, is_fast, most)                      \
    typedef T T##x##lanes __attribute__((vector_size(lanes * sizeof(T))));             \
    HIDDEN __attribute__((target(features)))                                           \
    T##x##lanes _ZGV##isa##N##lanes##vv_gk_fmod##f(T##x##lanes a, T##x##lanes b)       \
    {                                                                                  \
        T##x##lanes result = a;                                                        \
        I is_hard = !(is_fast);                                                        \
        if (!is_hard) {                                                                \
            _Pragma("GCC unroll 1") for (int i = 0; i < lanes; i++)                    \
            {                                                                          \
                T x = abs_##T(a[i]), y = abs_##T(b[i]), quotient = trunc_##T(x / y);   \
                T rest = fma_##T(-quotient, y, x);                                     \
                result[i] = copysign_##T(rest < 0 ? rest + y : rest, a[i]);            \
                is_hard |= !(quotient < (most)) | (y == INFINITY);                     \
            }                                                                          \
        }                                                                              \
        _Pragma("GCC unroll 1") for (int i = 0; is_hard && i < lanes; i++) result[i] = \
            fmod##f(a[i], b[i]);                                                       \
        return result;                                                                 \
    }
DEFINE_FMOD(f32, i32, f, b, 4, "sse2", 0, 0)
DEFINE_FMOD(f64, i64, , b, 2, "sse2", 0, 0)
DEFINE_FMOD(f32, i32, f, d, 8, "avx2,fma", __builtin_cpu_supports("fma"), 0x1p23F)
DEFINE_FMOD(f64, i64, , d, 4, "avx2,fma", __builtin_cpu_supports("fma"), 0x1p52)
DEFINE_FMOD(f32, i32, f, e, 16, "avx512f", 1, 0x1p23F)
DEFINE_FMOD(f64, i64, , e, 8, "avx512f", 1, 0x1p52)
__asm__("gk_begin gk_fmodf; jmp *fmodf@GOTPCREL(%rip); .popsection\n"
        "gk_begin gk_fmod; jmp *fmod@GOTPCREL(%rip); .popsection\n");

#endif
