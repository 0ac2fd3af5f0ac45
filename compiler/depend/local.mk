compiler_libcompiler_a_SOURCES += \
	compiler/depend/dependencies.c \
	compiler/depend/dependencies.h \
	compiler/depend/summary.c \
	compiler/depend/trace.c
