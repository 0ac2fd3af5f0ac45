/* The preludes of passing.h. Each has a thread for each word or texel.
 *
 * gkrt_table(to, table) writes the entries of a gk_table. gkrt_texels(texels) copies a tensor to a
 * surface; the driver's own copy to an array cannot be patched, or be part of a loop's body. */
#include "runtime/cuda/passing.h"

_Static_assert(sizeof(struct gk_table) == 2064 && sizeof(struct gk_cuda_texels) == 64 &&
                   offsetof(struct gk_cuda_texels, extents) == 40,
               "the PTX has their layouts");

#define X_OF_THREAD                                             \
    "mov.u32 %x,%ctaid.x;mov.u32 %y,%ntid.x;mov.u32 %z,%tid.x;" \
    "mad.lo.u32 %x,%x,%y,%z;\n"

#define TEXEL(bytes, type, values)                                                        \
    "setp.ne.u32 %p,%b," #bytes ";@%p bra not" #bytes ";ld.global" type values ",[%a];\n" \
    "@%p0 st.global" type "[%i]," values ";\n"                                            \
    "@%p1 sust.b.1d" type ".trap[%s,{%x}]," values ";\n"                                  \
    "@%p2 sust.b.2d" type ".trap[%s,{%x,%y}]," values ";\n"                               \
    "@%p3 sust.b.3d" type ".trap[%s,{%x,%y,%z,%z}]," values ";\nnot" #bytes ":\n"

/* clang-format off */
const char gk_cuda_passing_ptx[] =
    ".version 7.0\n.target sm_52\n.address_size 64\n"
    ".visible .entry gkrt_table(.param .u64 to,.param .align 8 .b8 t[2064]){\n"
    ".reg .pred %p;.reg .b32 %x,%y,%z;.reg .b64 %i,%n,%s,%a,%w;\n"
    X_OF_THREAD
    "cvt.u64.u32 %i,%x;ld.param.u64 %n,[t];setp.ge.u64 %p,%i,%n;@%p ret;\n"
    "ld.param.u64 %s,[t+8];ld.param.u64 %n,[t+16];and.b64 %n,%n,%i;\n"
    "mov.u64 %a,t;mad.lo.u64 %a,%n,8,%a;ld.param.u64 %w,[%a+24];mad.lo.u64 %w,%i,%s,%w;\n"
    "ld.param.u64 %a,[to];mad.lo.u64 %a,%i,8,%a;st.global.u64 [%a],%w;\n"
    "ret;}\n"
    ".visible .entry gkrt_texels(.param .align 8 .b8 t[64]){\n"
    ".reg .pred %p,%p0,%p1,%p2,%p3;.reg .b16 %h;.reg .b32 %x,%y,%z,%b,%v<4>;.reg .b64 %i,%s,%a;\n"
    X_OF_THREAD
    "ld.param.u32 %b,[t+40];setp.ge.u32 %p,%x,%b;@%p ret;\n"
    "mov.u32 %y,%ctaid.y;mov.u32 %z,%ctaid.z;ld.param.u64 %a,[t+8];\n"
    "cvt.u64.u32 %i,%x;ld.param.u64 %s,[t+16];mad.lo.u64 %a,%i,%s,%a;\n"
    "cvt.u64.u32 %i,%y;ld.param.u64 %s,[t+24];mad.lo.u64 %a,%i,%s,%a;\n"
    "cvt.u64.u32 %i,%z;ld.param.u64 %s,[t+32];mad.lo.u64 %a,%i,%s,%a;\n"
    "ld.param.u32 %b,[t+52];setp.eq.u32 %p0,%b,0;\n"
    "setp.eq.u32 %p1,%b,1;setp.eq.u32 %p2,%b,2;setp.eq.u32 %p3,%b,3;\n"
    "ld.param.u32 %b,[t+56];mul.lo.u32 %x,%x,%b;ld.param.u64 %s,[t];\n"
    "cvt.u64.u32 %i,%x;add.u64 %i,%i,%s;\n"
    TEXEL(1, ".b8", "{%h}")
    TEXEL(2, ".b16", "{%h}")
    TEXEL(4, ".b32", "{%v0}")
    TEXEL(8, ".v2.b32", "{%v0,%v1}")
    TEXEL(16, ".v4.b32", "{%v0,%v1,%v2,%v3}")
    "ret;}\n";
/* clang-format on */
