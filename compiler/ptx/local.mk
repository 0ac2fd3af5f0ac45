compiler_libcompiler_a_SOURCES += \
	compiler/ptx/delay_stores.c \
	compiler/ptx/insert_wait.c \
	compiler/ptx/prepare.c \
	compiler/ptx/prepare.h \
	compiler/ptx/read.c \
	compiler/ptx/same_kernel.c \
	compiler/ptx/tokens.h
