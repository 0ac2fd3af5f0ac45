/* The kernels behind loops, branches and checks. Each is one thread, and first finds whether its
 * struct gk_cuda_test holds.
 *
 * gkrt_gate leaves one pass fewer in the cell, and opens the gate of the side that is to run. It
 * opens neither once a check has failed, or if the gate around it is shut. gkrt_decide also sets
 * the conditional nodes' handles to match. gkrt_check records the run's first failure. gkrt_guard
 * does that too, and then sets a handle to whether no check has failed.
 *
 * gkrt_admit is the device's side of a struct gk_admission. It gives the failure flag its first
 * value, which is 1 for a cancelled job.
 *
 * The text is kept in pieces, since the kernels share most of it. */
#include "runtime/cuda/control_kernels.h"

#include "runtime/instance/control.h"
#include "runtime/plan/move.h"

_Static_assert(sizeof(struct gk_cuda_test) == 88 && offsetof(struct gk_cuda_test, width) == 56 &&
                   offsetof(struct gk_cuda_test, gate) == 72 &&
                   offsetof(struct gk_cuda_cell, gates) == 16 &&
                   offsetof(struct gkp_start, gate) == 8 && GKP_RELEASE_WAITED == 3 &&
                   offsetof(struct gk_failed_check, op) == 16 &&
                   offsetof(struct gk_admission, state) == 4 && GK_ARRIVED == 1 &&
                   GK_ADMITTED == 2 && GK_REJECTED == 3,
               "the PTX spells out these layouts");

/* clang-format off */
#define IF_FLAG(bit) "and.b32 %a, %flags, " #bit ";\nsetp.ne.u32 %p, %a, 0;\n"

#define LOAD_IF_WIDTH(width, type, registers)  \
    "setp.eq.u32 %p, %width, " #width ";\n"    \
    "@%p ld.global." type " " registers ", [%element];\n"

#define SET_IF_FLAG(bit, offset, value)                    \
    IF_FLAG(bit)                                           \
    "@!%p bra PAST" #bit ";\n"                             \
    "ld.param.u64 %bits, [test+" #offset "];\n"            \
    "{\n"                                                  \
    ".param .b64 handle;\n"                                \
    ".param .b32 value;\n"                                 \
    "st.param.b64 [handle], %bits;\n"                      \
    "st.param.b32 [value], " value ";\n"                   \
    "call.uni cudaGraphSetConditional, (handle, value);\n" \
    "}\n"                                                  \
    "PAST" #bit ":\n"

static const char header[] = ".version 7.0\n.target sm_50\n.address_size 64\n";
static const char header_with_wait[] = ".version 7.8\n.target sm_90\n.address_size 64\n";
static const char setter[] = ".extern .func cudaGraphSetConditional(.param .b64 h, .param .b32 v);\n";
static const char takes_test[] = "(.param .align 8 .b8 test[88]";
static const char begin[] = ")\n{\n", end[] = "ret;\n}\n";

/* As the compiler begins a prepared copy. */
static const char begin_prepared[] =
    ", .param .align 8 .b8 start[16])\n"
    "{\n"
    "{\n"
    ".reg .pred %p;\n"
    ".reg .u32 %a;\n"
    ".reg .u64 %gate;\n"
    "ld.param.u32 %a, [start];\n"
    "ld.param.u64 %gate, [start+8];\n"
    "setp.eq.u32 %p, %a, 3;\n"
    "griddepcontrol.wait;\n"
    "@%p griddepcontrol.launch_dependents;\n"
    "setp.ne.u64 %p, %gate, 0;\n"
    "@%p ld.global.u32 %a, [%gate];\n"
    "setp.eq.u32 %p, %a, 0;\n"
    "@%p ret;\n"
    "}\n";

static const char read_test[] =
    ".reg .pred %p, %holds;\n"
    ".reg .u32 %a, %width, %flags, %body, %otherwise;\n"
    ".reg .u64 %element, %count, %bits, %mask, %failed, %memory, %lo, %hi;\n"
    "ld.param.u64 %element, [test];\n"
    "ld.param.u64 %count, [test+8];\n"
    "ld.param.u64 %mask, [test+16];\n"
    "ld.param.u64 %failed, [test+24];\n"
    "ld.param.u64 %memory, [test+32];\n"
    "ld.param.u32 %width, [test+56];\n"
    "ld.param.u32 %flags, [test+60];\n"
    "ld.param.u64 %bits, [test+80];\n"
    "setp.ne.u64 %p, %bits, 0;\n"
    "@%p ld.global.u64 %count, [%bits];\n"
    "@%p ld.global.u64 %lo, [%bits+8];\n"
    "@%p add.u64 %element, %element, %lo;\n";

/* These loads come first, so that they overlap those of the test. */
static const char read_state[] =
    "ld.param.u64 %bits, [test+72];\n"
    "mov.u32 %body, 1;\n"
    "setp.ne.u64 %p, %bits, 0;\n"
    "@%p ld.global.u32 %body, [%bits];\n"
    "ld.global.u32 %otherwise, [%failed];\n"
    IF_FLAG(2)
    "@%p ld.global.v2.u64 {%element, %count}, [%memory];\n"
    "@!%p st.global.u64 [%memory+24], %count;\n";

static const char find_whether_it_holds[] =
    "mov.u64 %lo, 0;\n"
    "mov.u64 %hi, 0;\n"
    "setp.gt.s64 %holds, %count, 0;\n"
    "setp.eq.u64 %p, %element, 0;\n"
    "@%p bra FOUND;\n"
    LOAD_IF_WIDTH(1, "u8", "%lo")
    LOAD_IF_WIDTH(2, "u16", "%lo")
    LOAD_IF_WIDTH(4, "u32", "%lo")
    LOAD_IF_WIDTH(8, "u64", "%lo")
    LOAD_IF_WIDTH(16, "v2.u64", "{%lo, %hi}")
    "or.b64 %bits, %lo, %hi;\n"
    "and.b64 %bits, %bits, %mask;\n"
    IF_FLAG(1)
    "setp.ne.xor.u64 %p, %bits, 0, %p;\n"
    "and.pred %holds, %holds, %p;\n"
    "FOUND:\n";

static const char write_state[] =
    "sub.s64 %count, %count, 1;\n"
    "st.global.v2.u64 [%memory], {%element, %count};\n"
    "setp.eq.u32 %p, %otherwise, 0;\n"
    "selp.u32 %a, %body, 0, %p;\n"
    "selp.u32 %body, %a, 0, %holds;\n"
    "selp.u32 %otherwise, 0, %a, %holds;\n"
    "st.global.v2.u32 [%memory+16], {%body, %otherwise};\n";

static const char set_body[] = SET_IF_FLAG(4, 40, "%body");
static const char set_otherwise[] = SET_IF_FLAG(8, 48, "%otherwise");

static const char record_unless_it_holds[] =
    "@%holds bra CHECKED;\n"
    "atom.global.exch.b32 %a, [%failed], 1;\n"
    "setp.ne.u32 %p, %a, 0;\n"
    "@%p bra CHECKED;\n"
    "st.global.v2.u64 [%memory], {%lo, %hi};\n"
    "membar.sys;\n"
    "ld.param.u32 %a, [test+64];\n"
    "st.global.u32 [%memory+16], %a;\n"
    "CHECKED:\n";

static const char is_alive[] =
    "ld.volatile.global.u32 %a, [%failed];\n"
    "setp.eq.u32 %p, %a, 0;\n"
    "selp.u32 %body, 1, 0, %p;\n";

static const char admit[] =
    "st.volatile.global.u32 [%memory+4], 1;\n"
    "membar.sys;\n"
    "ld.volatile.global.u32 %a, [%memory];\n"
    "st.global.u32 [%failed], %a;\n"
    "add.u32 %a, %a, 2;\n"
    "st.volatile.global.u32 [%memory+4], %a;\n";

#define ENTRY(name, beginning) ".visible .entry " name, takes_test, beginning, read_test
#define GATE read_state, find_whether_it_holds, write_state

const char *const gk_cuda_decide_ptx[] = {
    header, setter,
    ENTRY("gkrt_decide", begin), GATE, set_body, set_otherwise, end,
    ENTRY("gkrt_guard", begin), find_whether_it_holds, record_unless_it_holds, is_alive, set_body, end,
    ENTRY("gkrt_admit", begin), admit, end, NULL};

const char *const gk_cuda_check_ptx[] = {
    header, ENTRY("gkrt_check", begin), find_whether_it_holds, record_unless_it_holds, end, NULL};

const char *const gk_cuda_move_ptx[] = {
    header, ".visible .entry ", gk_move_parameters, begin, gk_move_body, NULL};

const char *const gk_cuda_prepared_ptx[] = {
    header_with_wait, setter,
    ENTRY("gkc_prepared_gkrt_decide", begin_prepared), GATE, set_body, set_otherwise, end,
    ENTRY("gkc_prepared_gkrt_gate", begin_prepared), GATE, end,
    ".visible .entry gkc_prepared_", gk_move_parameters, begin_prepared, gk_move_body, NULL};
/* clang-format on */
