compiler_libcompiler_a_SOURCES += \
	compiler/loop/counters.c \
	compiler/loop/emit_cuda.c \
	compiler/loop/emit_host.c \
	compiler/loop/emit_nodes.c \
	compiler/loop/emitter.c \
	compiler/loop/emitter.h \
	compiler/loop/fuse.c \
	compiler/loop/fuse.h \
	compiler/loop/fuse_nests.c \
	compiler/loop/fusion_groups.c \
	compiler/loop/generate.h \
	compiler/loop/library.c \
	compiler/loop/lower.c \
	compiler/loop/lower.h \
	compiler/loop/split_host.c \
	compiler/loop/work.c
