compiler_libcompiler_a_SOURCES += \
	compiler/driver/compile.c \
	compiler/driver/compile.h \
	compiler/driver/fitted.c \
	compiler/driver/frontier.c \
	compiler/driver/targets.c \
	compiler/driver/variants.c
