compiler_libcompiler_a_SOURCES += \
	compiler/loop/emit_cuda.c \
	compiler/loop/emit_host.c \
	compiler/loop/emit_nodes.c \
	compiler/loop/emitter.c \
	compiler/loop/emitter.h \
	compiler/loop/fuse.c \
	compiler/loop/fuse.h \
	compiler/loop/fuse_cost.c \
	compiler/loop/fuse_groups.c \
	compiler/loop/fuse_nests.c \
	compiler/loop/generate.h \
	compiler/loop/generate_library.c \
	compiler/loop/lower.c \
	compiler/loop/lower_slices.c \
	compiler/loop/lower_slices.h
