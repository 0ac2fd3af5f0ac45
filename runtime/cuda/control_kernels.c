/* The kernels behind loops, branches and checks. Each is one thread, and first finds whether its
 * struct gk_cuda_test holds.
 *
 * gkrt_decide leaves one pass fewer in the cell, and sets the conditional nodes' handles; once a
 * check has failed, it sets them to 0. gkrt_check records the run's first failure. gkrt_guard does
 * that too, and then sets a handle to whether no check has failed.
 *
 * gkrt_admit is the device's side of a struct gk_admission. It gives the failure flag its first
 * value, which is 1 for a cancelled job. */
#include "runtime/cuda/control_kernels.h"

#include "runtime/instance/control.h"

_Static_assert(sizeof(struct gk_cuda_test) == 72 && offsetof(struct gk_cuda_test, width) == 56 &&
                   offsetof(struct gk_failed_check, op) == 16 &&
                   offsetof(struct gk_admission, state) == 4 && GK_ARRIVED == 1 &&
                   GK_ADMITTED == 2 && GK_REJECTED == 3,
               "the PTX spells out these layouts");

/* clang-format off */
#define HEADER ".version 7.0\n.target sm_50\n.address_size 64\n"

#define ENTRY(name)                                                                \
    ".visible .entry " name "(.param .align 8 .b8 test[72])\n"                     \
    "{\n"                                                                          \
    ".reg .pred %p, %holds;\n"                                                     \
    ".reg .u32 %a, %width, %flags;\n"                                              \
    ".reg .u64 %element, %count, %bits, %mask, %failed, %memory, %lo, %hi;\n"      \
    "ld.param.u64 %element, [test];\n"                                             \
    "ld.param.u64 %count, [test+8];\n"                                             \
    "ld.param.u64 %mask, [test+16];\n"                                             \
    "ld.param.u64 %failed, [test+24];\n"                                           \
    "ld.param.u64 %memory, [test+32];\n"                                           \
    "ld.param.u32 %width, [test+56];\n"                                            \
    "ld.param.u32 %flags, [test+60];\n"

#define IF_FLAG(bit) "and.b32 %a, %flags, " #bit ";\nsetp.ne.u32 %p, %a, 0;\n"

#define LOAD_IF_WIDTH(width, type, registers)  \
    "setp.eq.u32 %p, %width, " #width ";\n"    \
    "@%p ld.global." type " " registers ", [%element];\n"

#define FIND_WHETHER_IT_HOLDS                  \
    "mov.u64 %lo, 0;\n"                        \
    "mov.u64 %hi, 0;\n"                        \
    "setp.gt.s64 %holds, %count, 0;\n"         \
    "setp.eq.u64 %p, %element, 0;\n"           \
    "@%p bra FOUND;\n"                         \
    LOAD_IF_WIDTH(1, "u8", "%lo")              \
    LOAD_IF_WIDTH(2, "u16", "%lo")             \
    LOAD_IF_WIDTH(4, "u32", "%lo")             \
    LOAD_IF_WIDTH(8, "u64", "%lo")             \
    LOAD_IF_WIDTH(16, "v2.u64", "{%lo, %hi}")  \
    "or.b64 %bits, %lo, %hi;\n"                \
    "and.b64 %bits, %bits, %mask;\n"           \
    IF_FLAG(1)                                 \
    "setp.ne.xor.u64 %p, %bits, 0, %p;\n"      \
    "and.pred %holds, %holds, %p;\n"           \
    "FOUND:\n"

#define SET_IF_FLAG(bit, offset, values)                   \
    IF_FLAG(bit)                                           \
    "@!%p bra PAST" #bit ";\n"                             \
    "selp.u32 %a, " values ", %holds;\n"                   \
    "ld.param.u64 %bits, [test+" #offset "];\n"            \
    "{\n"                                                  \
    ".param .b64 handle;\n"                                \
    ".param .b32 value;\n"                                 \
    "st.param.b64 [handle], %bits;\n"                      \
    "st.param.b32 [value], %a;\n"                          \
    "call.uni cudaGraphSetConditional, (handle, value);\n" \
    "}\n"                                                  \
    "PAST" #bit ":\n"

#define RECORD_UNLESS_IT_HOLDS                  \
    "@%holds bra CHECKED;\n"                    \
    "atom.global.exch.b32 %a, [%failed], 1;\n"  \
    "setp.ne.u32 %p, %a, 0;\n"                  \
    "@%p bra CHECKED;\n"                        \
    "st.global.v2.u64 [%memory], {%lo, %hi};\n" \
    "membar.sys;\n"                             \
    "ld.param.u32 %a, [test+64];\n"             \
    "st.global.u32 [%memory+16], %a;\n"         \
    "CHECKED:\n"

const char gk_cuda_decide_ptx[] =
    HEADER
    ".extern .func cudaGraphSetConditional(.param .b64 h, .param .b32 v);\n"
    ENTRY("gkrt_decide")
    ".reg .u32 %alive;\n"
    IF_FLAG(2)
    "@%p ld.global.v2.u64 {%element, %count}, [%memory];\n"
    FIND_WHETHER_IT_HOLDS
    "sub.s64 %count, %count, 1;\n"
    "st.global.v2.u64 [%memory], {%element, %count};\n"
    "ld.volatile.global.u32 %a, [%failed];\n"
    "setp.eq.u32 %p, %a, 0;\n"
    "selp.u32 %alive, 1, 0, %p;\n"
    SET_IF_FLAG(4, 40, "%alive, 0")
    SET_IF_FLAG(8, 48, "0, %alive")
    "ret;\n"
    "}\n"
    ENTRY("gkrt_guard")
    FIND_WHETHER_IT_HOLDS
    RECORD_UNLESS_IT_HOLDS
    "ld.volatile.global.u32 %a, [%failed];\n"
    "setp.eq.u32 %holds, %a, 0;\n"
    SET_IF_FLAG(4, 40, "1, 0")
    "ret;\n"
    "}\n"
    ENTRY("gkrt_admit")
    "st.volatile.global.u32 [%memory+4], 1;\n"
    "membar.sys;\n"
    "ld.volatile.global.u32 %a, [%memory];\n"
    "st.global.u32 [%failed], %a;\n"
    "add.u32 %a, %a, 2;\n"
    "st.volatile.global.u32 [%memory+4], %a;\n"
    "ret;\n"
    "}\n";

const char gk_cuda_check_ptx[] =
    HEADER
    ENTRY("gkrt_check")
    FIND_WHETHER_IT_HOLDS
    RECORD_UNLESS_IT_HOLDS
    "ret;\n"
    "}\n";
/* clang-format on */
