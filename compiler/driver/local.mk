compiler_libcompiler_a_SOURCES += \
	compiler/driver/compilation.h \
	compiler/driver/compile.c \
	compiler/driver/compile.h \
	compiler/driver/elaboration.c \
	compiler/driver/libraries.c \
	compiler/driver/options.c \
	compiler/driver/options.h \
	compiler/driver/pass_manager.c \
	compiler/driver/passes.h \
	compiler/driver/pipeline.c \
	compiler/driver/targets.c
