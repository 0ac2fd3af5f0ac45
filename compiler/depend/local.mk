compiler_libcompiler_a_SOURCES += \
	compiler/depend/checks.h \
	compiler/depend/hoist_checks.c \
	compiler/depend/needless_checks.c \
	compiler/depend/sink_checks.c \
	compiler/depend/statuses.c \
	compiler/depend/value_ranges.c \
	compiler/depend/conflicts.c \
	compiler/depend/dead_chains.c \
	compiler/depend/defined.c \
	compiler/depend/dependencies.c \
	compiler/depend/dependencies.h \
	compiler/depend/doubts.c \
	compiler/depend/liveness.c \
	compiler/depend/summary.c \
	compiler/depend/trace.c \
	compiler/depend/trace.h
