compiler_libcompiler_a_SOURCES += \
	compiler/commands/check.c \
	compiler/commands/check.h \
	compiler/commands/crashes.c \
	compiler/commands/crashes.h \
	compiler/commands/frames.c \
	compiler/commands/frames.h \
	compiler/commands/guarded.c \
	compiler/commands/guarded.h \
	compiler/commands/hashes.c \
	compiler/commands/hashes.h \
	compiler/commands/loop_passes.c \
	compiler/commands/loop_passes.h \
	compiler/commands/made_up.c \
	compiler/commands/made_up.h \
	compiler/commands/measure.c \
	compiler/commands/measure.h \
	compiler/commands/measure_print.c \
	compiler/commands/measure_probes.c \
	compiler/commands/measure_probes.h \
	compiler/commands/run_io.c \
	compiler/commands/run_io.h \
	compiler/commands/saving.c \
	compiler/commands/scalars.c \
	compiler/commands/scalars.h \
	compiler/commands/tracing.c \
	compiler/commands/tracing.h \
	compiler/commands/tune_trial.c \
	compiler/commands/tune_trial.h \
	compiler/commands/tuner.c \
	compiler/commands/tuner.h

bin_PROGRAMS += gkc
gkc_LDADD = $(COMPILER_LDADD) $(COMPILER_LIBS) $(DEMANGLE_LIBS)
gkc_SOURCES = \
	compiler/commands/commands.h \
	compiler/commands/devices.c \
	compiler/commands/main.c \
	compiler/commands/operands.c \
	compiler/commands/options.c \
	compiler/commands/plans.c \
	compiler/commands/profile.c \
	compiler/commands/reports.c \
	compiler/commands/run.c \
	compiler/commands/runnable.c \
	compiler/commands/tune.c \
	compiler/commands/usage.c \
	compiler/commands/usage.h
