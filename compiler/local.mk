noinst_LIBRARIES += compiler/libcompiler.a
compiler_libcompiler_a_SOURCES = \
	compiler/compile.c \
	compiler/compile.h \
	compiler/cost/machine.c \
	compiler/cost/machine.h \
	compiler/cost/machine_file.c \
	compiler/cost/pose.c \
	compiler/cost/pose.h \
	compiler/depend/dependencies.c \
	compiler/depend/dependencies.h \
	compiler/depend/regions.c \
	compiler/depend/regions.h \
	compiler/depend/trace.c \
	compiler/elaborate/arguments.c \
	compiler/elaborate/assignments.c \
	compiler/elaborate/builtins.c \
	compiler/elaborate/call.h \
	compiler/elaborate/calls.c \
	compiler/elaborate/declarations.c \
	compiler/elaborate/elaborate.h \
	compiler/elaborate/elaborator.h \
	compiler/elaborate/emit.c \
	compiler/elaborate/launches.c \
	compiler/elaborate/libraries.c \
	compiler/elaborate/numbers.c \
	compiler/elaborate/scope.c \
	compiler/elaborate/shapes.c \
	compiler/elaborate/signatures.c \
	compiler/elaborate/statements.c \
	compiler/elaborate/targets.c \
	compiler/elaborate/views.c \
	compiler/graph/graph.c \
	compiler/graph/graph.h \
	compiler/kernels/builder.h \
	compiler/kernels/code.c \
	compiler/kernels/code.h \
	compiler/kernels/cubin.c \
	compiler/kernels/cuda.c \
	compiler/kernels/functions.h \
	compiler/kernels/host.c \
	compiler/kernels/mangling.c \
	compiler/kernels/matching.c \
	compiler/kernels/nvcc.c \
	compiler/kernels/ptx.c \
	compiler/kernels/shared_object.c \
	compiler/kernels/tools.c \
	compiler/kernels/tools.h \
	compiler/memory/first_fit.c \
	compiler/memory/first_fit.h \
	compiler/memory/lifetimes.c \
	compiler/memory/lifetimes.h \
	compiler/report/json.c \
	compiler/report/report.c \
	compiler/report/report.h \
	compiler/report/summary.c \
	compiler/run/check.c \
	compiler/run/check.h \
	compiler/run/exchange.c \
	compiler/run/exchange.h \
	compiler/run/guarded.c \
	compiler/run/guarded.h \
	compiler/schedule/list.c \
	compiler/schedule/list.h \
	compiler/schedule/objectives.c \
	compiler/schedule/objectives.h \
	compiler/schedule/placer.c \
	compiler/schedule/placer.h \
	compiler/schedule/problem.c \
	compiler/schedule/problem.h \
	compiler/schedule/streams.c \
	compiler/schedule/streams.h \
	compiler/schedule/waits.c \
	compiler/support/files.c \
	compiler/support/files.h \
	compiler/support/ordering.c \
	compiler/support/ordering.h \
	compiler/support/rows.c \
	compiler/support/rows.h \
	compiler/support/tensor_file.c \
	compiler/support/tensor_file.h \
	compiler/support/text.c \
	compiler/support/text.h \
	compiler/write/tables.c \
	compiler/write/target.c \
	compiler/write/writer.h

COMPILER_LDADD = compiler/libcompiler.a grammar/libgrammar.a runtime/libruntime.la

bin_PROGRAMS += gkc
gkc_LDADD = $(COMPILER_LDADD) $(COMPILER_LIBS) $(DEMANGLE_LIBS)
gkc_SOURCES = \
	compiler/commands/commands.h \
	compiler/commands/main.c \
	compiler/commands/options.c \
	compiler/commands/plans.c \
	compiler/commands/run.c
