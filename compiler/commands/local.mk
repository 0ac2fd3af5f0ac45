compiler_libcompiler_a_SOURCES += \
	compiler/commands/measure.c \
	compiler/commands/measure.h \
	compiler/commands/measure_print.c \
	compiler/commands/measure_probes.c \
	compiler/commands/profile_trace.c \
	compiler/commands/run.h \
	compiler/commands/run_batch.c \
	compiler/commands/run_check.c \
	compiler/commands/run_crashes.c \
	compiler/commands/run_hashes.c \
	compiler/commands/run_io.c \
	compiler/commands/run_iterations.c \
	compiler/commands/run_outputs.c \
	compiler/commands/run_poison.c \
	compiler/commands/run_poison.h \
	compiler/commands/run_sizes.c \
	compiler/commands/run_synthetic.c \
	compiler/commands/tune_trial.c \
	compiler/commands/tune_trial.h \
	compiler/commands/tuner.c

bin_PROGRAMS += gkc
gkc_LDADD = $(COMPILER_LDADD) $(COMPILER_LIBS) $(DEMANGLE_LIBS)
gkc_SOURCES = \
	compiler/commands/commands.h \
	compiler/commands/declare.c \
	compiler/commands/devices.c \
	compiler/commands/main.c \
	compiler/commands/command_files.c \
	compiler/commands/options.c \
	compiler/commands/compile.c \
	compiler/commands/profile.c \
	compiler/commands/report.c \
	compiler/commands/run.c \
	compiler/commands/runnable.c \
	compiler/commands/tune.c \
	compiler/commands/usage.c \
	compiler/commands/usage.h
