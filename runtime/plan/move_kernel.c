/* The kernel behind the copies and fills that the driver's own cannot express. It is PTX, so that
 * building the runtime needs only the toolkit's headers and any GPU can run it. The compiler puts
 * it into dispatchers too.
 *
 * gkrt_move(to, from, value, move): each thread takes elements in a grid-stride loop, splits the
 * index over the axes of a struct gk_move, and stores from[...], or `value` if `from` is null. */
#include "runtime/plan/move.h"

_Static_assert(sizeof(struct gk_move) == 216 && offsetof(struct gk_move, axes) == 24 &&
                   sizeof(struct gk_move_axis) == 24,
               "the PTX spells out this layout");

#define MOVE_IF_WIDTH(width, type, registers)         \
    "  setp.eq.u32 %p, %width, " #width ";\n"         \
    "  and.pred %q, %p, %copies;\n"                   \
    "  @%q ld.global." type " " registers ", [%s];\n" \
    "  @%p st.global." type " [%d], " registers ";\n"

/* clang-format off */
const char gk_move_parameters[] =
    "gkrt_move(.param .u64 to, .param .u64 from,\n"
    "    .param .align 8 .b8 value[16], .param .align 8 .b8 move[216]";

const char gk_move_body[] =
    "  .reg .pred %p, %q, %copies;\n"
    "  .reg .u32 %a, %b, %width, %rank, %left;\n"
    "  .reg .u64 %to, %from, %lo, %hi, %count, %i, %step, %rest, %outer, %index;\n"
    "  .reg .u64 %axis, %field, %d, %s;\n"
    "  ld.param.u64 %to, [to];\n"
    "  ld.param.u64 %from, [from];\n"
    "  ld.param.u64 %lo, [value];\n"
    "  ld.param.u64 %hi, [value+8];\n"
    "  ld.param.u64 %count, [move];\n"
    "  ld.param.u32 %width, [move+8];\n"
    "  ld.param.u32 %rank, [move+12];\n"
    "  setp.ne.u64 %copies, %from, 0;\n"
    "  mov.u32 %a, %ntid.x;\n"
    "  mov.u32 %b, %nctaid.x;\n"
    "  mul.wide.u32 %step, %a, %b;\n"
    "  mov.u32 %b, %tid.x;\n"
    "  cvt.u64.u32 %i, %b;\n"
    "  mov.u32 %b, %ctaid.x;\n"
    "  mad.wide.u32 %i, %a, %b, %i;\n"
    "  ld.param.u64 %axis, [move+16];\n"
    "  setp.eq.u64 %p, %axis, 0;\n"
    "  @%p bra ELEMENT;\n"
    "  ld.global.u64 %field, [%axis];\n"
    "  ld.global.u64 %lo, [%axis+8];\n"
    "  add.u64 %to, %to, %field;\n"
    "  @%copies add.u64 %from, %from, %lo;\n"
    "ELEMENT:\n"
    "  setp.ge.u64 %p, %i, %count;\n"
    "  @%p ret;\n"
    "  mov.u64 %rest, %i;\n"
    "  mov.u64 %d, %to;\n"
    "  mov.u64 %s, %from;\n"
    "  mov.u64 %axis, move;\n"
    "  mov.u32 %left, %rank;\n"
    "AXIS:\n"
    "  ld.param.u64 %field, [%axis+24];\n"
    "  div.u64 %outer, %rest, %field;\n"
    "  mul.lo.u64 %index, %outer, %field;\n"
    "  sub.u64 %index, %rest, %index;\n"
    "  mov.u64 %rest, %outer;\n"
    "  ld.param.u64 %field, [%axis+32];\n"
    "  mad.lo.u64 %d, %index, %field, %d;\n"
    "  ld.param.u64 %field, [%axis+40];\n"
    "  mad.lo.u64 %s, %index, %field, %s;\n"
    "  add.u64 %axis, %axis, 24;\n"
    "  sub.u32 %left, %left, 1;\n"
    "  setp.ne.u32 %p, %left, 0;\n"
    "  @%p bra AXIS;\n"
    MOVE_IF_WIDTH(1, "u8", "%lo")
    MOVE_IF_WIDTH(2, "u16", "%lo")
    MOVE_IF_WIDTH(4, "u32", "%lo")
    MOVE_IF_WIDTH(8, "u64", "%lo")
    MOVE_IF_WIDTH(16, "v2.u64", "{%lo, %hi}")
    "  add.u64 %i, %i, %step;\n"
    "  bra ELEMENT;\n"
    "}\n";
/* clang-format on */
