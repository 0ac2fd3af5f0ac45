compiler_libcompiler_a_SOURCES += \
	compiler/ptx/analyses.c \
	compiler/ptx/analyses.h \
	compiler/ptx/body.c \
	compiler/ptx/body.h \
	compiler/ptx/delay_stores.c \
	compiler/ptx/effects.c \
	compiler/ptx/effects.h \
	compiler/ptx/insert_wait.c \
	compiler/ptx/link.c \
	compiler/ptx/link.h \
	compiler/ptx/module.c \
	compiler/ptx/module.h \
	compiler/ptx/opcodes.h \
	compiler/ptx/pointer_calls.c \
	compiler/ptx/pointer_flow.h \
	compiler/ptx/pointer_instructions.c \
	compiler/ptx/pointer_memory.c \
	compiler/ptx/prepare.c \
	compiler/ptx/prepare.h \
	compiler/ptx/provenance.c \
	compiler/ptx/provenance.h
