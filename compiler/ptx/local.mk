compiler_libcompiler_a_SOURCES += \
	compiler/ptx/analyses.c \
	compiler/ptx/analyses.h \
	compiler/ptx/delay_stores.c \
	compiler/ptx/insert_wait.c \
	compiler/ptx/module.c \
	compiler/ptx/module.h \
	compiler/ptx/prepare.c \
	compiler/ptx/prepare.h
