# gkc and the tests link the runtime's insides; libgkrt exports only what gkrt.sym lists.
noinst_LTLIBRARIES += runtime/libruntime.la
runtime_libruntime_la_LIBADD = $(RUNTIME_LIBS)
runtime_libruntime_la_SOURCES = \
	runtime/checks.c \
	runtime/checks.h \
	runtime/device/backend.h \
	runtime/device/default_streams.c \
	runtime/device/devices.c \
	runtime/device/events.c \
	runtime/device/handles.c \
	runtime/device/handles.h \
	runtime/device/jobs.c \
	runtime/device/memory.c \
	runtime/device/pinned.c \
	runtime/device/pinned.h \
	runtime/device/pool.c \
	runtime/device/queue.h \
	runtime/device/ranges.c \
	runtime/device/ranges.h \
	runtime/device/stopwatch.c \
	runtime/device/stopwatch.h \
	runtime/device/streams.c \
	runtime/device/submit.c \
	runtime/device/waiting.c \
	runtime/device/worker.c \
	runtime/error.c \
	runtime/error.h \
	runtime/float_mode.c \
	runtime/float_mode.h \
	runtime/host/backend.c \
	runtime/host/call.c \
	runtime/host/code.c \
	runtime/host/host.h \
	runtime/host/library.c \
	runtime/host/replay.c \
	runtime/host/task_list.c \
	runtime/host/task_list.h \
	runtime/host/workers.c \
	runtime/host/workers.h \
	runtime/instance/arguments.c \
	runtime/instance/arguments.h \
	runtime/instance/bindings.c \
	runtime/instance/bodies.c \
	runtime/instance/constants.c \
	runtime/instance/control.c \
	runtime/instance/control.h \
	runtime/instance/indices.c \
	runtime/instance/locations.c \
	runtime/instance/failures.c \
	runtime/instance/flights.c \
	runtime/instance/frames.c \
	runtime/instance/functions.c \
	runtime/instance/globals.c \
	runtime/instance/instance.h \
	runtime/instance/lifecycle.c \
	runtime/instance/memory.c \
	runtime/instance/mpi.c \
	runtime/instance/partitions.c \
	runtime/instance/passing.c \
	runtime/instance/pins.c \
	runtime/instance/places.c \
	runtime/instance/runs.c \
	runtime/instance/sizes.c \
	runtime/instance/staging.c \
	runtime/instance/transfers.c \
	runtime/instance/workspaces.c \
	runtime/library/images.c \
	runtime/library/isolate.c \
	runtime/library/isolate.h \
	runtime/library/kernel.c \
	runtime/library/launch.c \
	runtime/library/library.c \
	runtime/library/library.h \
	runtime/library/shared_object.c \
	runtime/library/shared_object.h \
	runtime/library/suggest.c \
	runtime/library/symbols.c \
	runtime/library/symbols.h \
	runtime/plan/architectures.h \
	runtime/plan/arithmetic.c \
	runtime/plan/clocks.c \
	runtime/plan/clocks.h \
	runtime/plan/elf.c \
	runtime/plan/elf.h \
	runtime/plan/expressions.c \
	runtime/plan/feeds.c \
	runtime/plan/feeds.h \
	runtime/plan/format.h \
	runtime/plan/image.c \
	runtime/plan/image.h \
	runtime/plan/launches.c \
	runtime/plan/launches.h \
	runtime/plan/layout.c \
	runtime/plan/layout.h \
	runtime/plan/listing.c \
	runtime/plan/mathematics.c \
	runtime/plan/merges.c \
	runtime/plan/merges.h \
	runtime/plan/move.c \
	runtime/plan/move.h \
	runtime/plan/move_kernel.c \
	runtime/plan/number.h \
	runtime/plan/open.c \
	runtime/plan/passings.c \
	runtime/plan/plan.h \
	runtime/plan/ptx.c \
	runtime/plan/ptx.h \
	runtime/plan/query.c \
	runtime/plan/repack.c \
	runtime/plan/shapes.c \
	runtime/plan/shapes.h \
	runtime/plan/slabs.c \
	runtime/plan/slabs.h \
	runtime/plan/timeline.c \
	runtime/plan/timeline.h \
	runtime/plan/types.c \
	runtime/plan/validate.h \
	runtime/plan/validate_control.c \
	runtime/plan/validate_operands.c \
	runtime/plan/validate_places.c \
	runtime/plan/validate_tables.c \
	runtime/plan/validate_targets.c \
	runtime/profile/entry.c \
	runtime/profile/kernel.c \
	runtime/scope.h \
	runtime/system.c \
	runtime/system.h \
	runtime/verify/arena.c \
	runtime/verify/box_nodes.h \
	runtime/verify/boxes.c \
	runtime/verify/boxes.h \
	runtime/verify/cells.c \
	runtime/verify/cells.h \
	runtime/verify/covered.c \
	runtime/verify/dataflow.c \
	runtime/verify/deferred.c \
	runtime/verify/defined.c \
	runtime/verify/coherence.c \
	runtime/verify/proof.h \
	runtime/verify/regions.c \
	runtime/verify/sweeps.c \
	runtime/verify/turns.c \
	runtime/verify/unordered.c \
	runtime/verify/verify.c

if WITH_CUDA
runtime_libruntime_la_SOURCES += \
	runtime/cuda/backend.c \
	runtime/cuda/backend.h \
	runtime/cuda/capture.c \
	runtime/cuda/capture_streams.c \
	runtime/cuda/code.c \
	runtime/cuda/conditionals.c \
	runtime/cuda/control.c \
	runtime/cuda/control_kernels.c \
	runtime/cuda/control_kernels.h \
	runtime/cuda/driver.c \
	runtime/cuda/driver.h \
	runtime/cuda/feeds.c \
	runtime/cuda/gpus.c \
	runtime/cuda/graph.c \
	runtime/cuda/guards.c \
	runtime/cuda/host_ops.c \
	runtime/cuda/issue.c \
	runtime/cuda/library.c \
	runtime/cuda/merged.c \
	runtime/cuda/nodes.c \
	runtime/cuda/executor.c \
	runtime/cuda/passing.c \
	runtime/cuda/passing_kernels.c \
	runtime/cuda/passing.h \
	runtime/cuda/queues.c \
	runtime/cuda/relay.c \
	runtime/cuda/streams.c \
	runtime/cuda/textures.c \
	runtime/cuda/timing.c \
	runtime/cuda/transfer.c \
	runtime/cuda/unrolling.c \
	runtime/cuda/versions.c \
	runtime/cuda/work.c
endif

# Most of the runtime waits on the driver or runs once, so it is built for size. With -O2 throughout,
# libgkrt would exceed its limit of 320 KiB.
runtime/%.lo: private override CFLAGS := $(patsubst -O2,-Os,$(CFLAGS))
usual_flags := $(CFLAGS)
runtime/host/replay.lo runtime/host/task_list.lo runtime/host/workers.lo runtime/plan/move.lo \
runtime/plan/open.lo runtime/verify/boxes.lo runtime/verify/unordered.lo: \
	private override CFLAGS := $(usual_flags)
# No exception or cancellation passes through these, and a debugger has its own tables.
runtime/verify/%.lo runtime/plan/%.lo \
$(patsubst %,runtime/device/%.lo,devices handles ranges) \
$(patsubst %,runtime/instance/%.lo,arguments bodies indices memory partitions places sizes) \
$(patsubst %,runtime/library/%.lo,isolate symbols) \
$(patsubst %,runtime/cuda/%.lo,code control feeds gpus guards library merged nodes passing textures \
	unrolling versions work): \
	private unwind_flags = -fno-asynchronous-unwind-tables
runtime/plan/open.lo: private unwind_flags =
runtime/%.lo: private AM_CFLAGS += -fno-plt -fno-semantic-interposition -ffunction-sections \
	$(unwind_flags)

lib_LTLIBRARIES = libgkrt.la
libgkrt_la_SOURCES =
libgkrt_la_LIBADD = runtime/libruntime.la
# Threads keep a destructor for their current stream, so the library is never unloaded. Separate
# code would pad it by up to three pages.
libgkrt_la_LDFLAGS = -version-info 1:0:1 -no-undefined \
	-Wl,-z,nodelete,-z,noseparate-code,--gc-sections,--version-script=$(srcdir)/runtime/gkrt.sym
EXTRA_libgkrt_la_DEPENDENCIES = runtime/gkrt.sym
EXTRA_DIST += runtime/gkrt.sym

include_HEADERS = runtime/gkrt.h runtime/gkrt_call.h
pkgconfig_DATA = gkrt.pc
