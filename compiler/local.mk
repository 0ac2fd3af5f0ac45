noinst_LIBRARIES += compiler/libcompiler.a
compiler_libcompiler_a_SOURCES =
nodist_compiler_libcompiler_a_SOURCES =
COMPILER_LDADD = compiler/libcompiler.a runtime/libruntime.la
AS_C_STRING = sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/'

include compiler/base/local.mk
include grammar/local.mk
include compiler/tensors/local.mk
include compiler/ir/local.mk
include compiler/front/local.mk
include compiler/ptx/local.mk
include compiler/toolchain/local.mk
include compiler/schedule/local.mk
include compiler/loop/local.mk
include compiler/passes/local.mk
include compiler/emit/local.mk
include compiler/driver/local.mk
include compiler/commands/local.mk
