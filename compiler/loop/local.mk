compiler_libcompiler_a_SOURCES += \
	compiler/loop/batches.c \
	compiler/loop/drafts.c \
	compiler/loop/emit_cuda.c \
	compiler/loop/emit_host.c \
	compiler/loop/emit_nodes.c \
	compiler/loop/emit_scalars.c \
	compiler/loop/emit_slots.c \
	compiler/loop/emitter.c \
	compiler/loop/emitter.h \
	compiler/loop/fuse.c \
	compiler/loop/fuse.h \
	compiler/loop/fuse_cost.c \
	compiler/loop/fuse_groups.c \
	compiler/loop/fuse_nests.c \
	compiler/loop/generalise.c \
	compiler/loop/generate.h \
	compiler/loop/generate_library.c \
	compiler/loop/hollow_fills.c \
	compiler/loop/join.c \
	compiler/loop/join_cost.c \
	compiler/loop/loops.h \
	compiler/loop/lower.c \
	compiler/loop/map.c \
	compiler/loop/promote.c \
	compiler/loop/tile.c \
	compiler/loop/vectorise.c
