# gkc and the tests link the runtime's insides; libgkrt exports only what gkrt.sym lists.
noinst_LTLIBRARIES += runtime/libruntime.la
runtime_libruntime_la_LIBADD = $(RUNTIME_LIBS)
runtime_libruntime_la_SOURCES = \
	runtime/arguments.c \
	runtime/arithmetic.c \
	runtime/error.c \
	runtime/error.h \
	runtime/host/backend.c \
	runtime/host/code.c \
	runtime/host/gauge.c \
	runtime/host/gauge.h \
	runtime/host/host.h \
	runtime/host/workers.c \
	runtime/instance.c \
	runtime/instance.h \
	runtime/memory.c \
	runtime/move.c \
	runtime/move.h \
	runtime/number.h \
	runtime/plan/format.h \
	runtime/plan/open.c \
	runtime/plan/plan.h \
	runtime/plan/query.c \
	runtime/plan/validate.h \
	runtime/plan/validate_operands.c \
	runtime/plan/validate_tables.c \
	runtime/plan/validate_targets.c \
	runtime/types.c \
	runtime/verify/arena.c \
	runtime/verify/boxes.c \
	runtime/verify/boxes.h \
	runtime/verify/dataflow.c \
	runtime/verify/proof.h \
	runtime/verify/verify.c

if WITH_CUDA
runtime_libruntime_la_SOURCES += \
	runtime/cuda/backend.c \
	runtime/cuda/backend.h \
	runtime/cuda/code.c \
	runtime/cuda/driver.c \
	runtime/cuda/driver.h \
	runtime/cuda/graph.c \
	runtime/cuda/move_kernel.c \
	runtime/cuda/streams.c \
	runtime/cuda/transfer.c \
	runtime/cuda/work.c
endif

lib_LTLIBRARIES = libgkrt.la
libgkrt_la_SOURCES =
libgkrt_la_LIBADD = runtime/libruntime.la
libgkrt_la_LDFLAGS = -version-info 0:0:0 -no-undefined -Wl,--version-script=$(srcdir)/runtime/gkrt.sym
EXTRA_libgkrt_la_DEPENDENCIES = runtime/gkrt.sym
EXTRA_DIST += runtime/gkrt.sym

include_HEADERS = runtime/gkrt.h
pkgconfig_DATA = gkrt.pc
