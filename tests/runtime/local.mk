check_LIBRARIES += tests/runtime/libsupport.a
tests_runtime_libsupport_a_SOURCES = \
	tests/runtime/standin/standin.h \
	tests/runtime/support/application.c \
	tests/runtime/support/application.h \
	tests/runtime/support/buffers.c \
	tests/runtime/support/buffers.h \
	tests/runtime/support/comparison.c \
	tests/runtime/support/comparison.h \
	tests/runtime/support/gate.c \
	tests/runtime/support/gate.h \
	tests/runtime/support/generator.c \
	tests/runtime/support/generator.h \
	tests/runtime/support/guest.c \
	tests/runtime/support/guest.h \
	tests/runtime/support/interpreter.c \
	tests/runtime/support/mutant.c \
	tests/runtime/support/mutant.h \
	tests/runtime/support/nesting.c \
	tests/runtime/support/platforms.c \
	tests/runtime/support/platforms.h \
	tests/runtime/support/program.h \
	tests/runtime/support/rig.c \
	tests/runtime/support/rig.h \
	tests/runtime/support/saboteur.c \
	tests/runtime/support/saboteur.h \
	tests/runtime/support/tours.c \
	tests/runtime/support/tours.h
# Every other program has a list of its own, so the default serves the many here.
LDADD = tests/runtime/libsupport.a $(TEST_LDADD)

runtime_tests = \
	tests/runtime/allocations \
	tests/runtime/api \
	tests/runtime/bindings \
	tests/runtime/conformance \
	tests/runtime/constants \
	tests/runtime/control \
	tests/runtime/control_captures \
	tests/runtime/cuda_programs \
	tests/runtime/merging \
	tests/runtime/gates \
	tests/runtime/sizes \
	tests/runtime/damaged_plans \
	tests/runtime/default_streams \
	tests/runtime/dependent_launch \
	tests/runtime/dependent_races \
	tests/runtime/devices \
	tests/runtime/driver_failures \
	tests/runtime/endurance \
	tests/runtime/flights \
	tests/runtime/function_waits \
	tests/runtime/functions \
	tests/runtime/gpu_code \
	tests/runtime/guards \
	tests/runtime/guest \
	tests/runtime/handles \
	tests/runtime/host_calls \
	tests/runtime/host_ops \
	tests/runtime/host_replay \
	tests/runtime/huge \
	tests/runtime/instance_memory \
	tests/runtime/jobs \
	tests/runtime/launch_settings \
	tests/runtime/launches \
	tests/runtime/libraries \
	tests/runtime/limits \
	tests/runtime/linking \
	tests/runtime/listing \
	tests/runtime/loaded_values \
	tests/runtime/mathematics \
	tests/runtime/memory_cache \
	tests/runtime/passing \
	tests/runtime/pinned \
	tests/runtime/places \
	tests/runtime/processes \
	tests/runtime/profiles \
	tests/runtime/pytorch \
	tests/runtime/races \
	tests/runtime/random_limits \
	tests/runtime/random_places \
	tests/runtime/random_programs \
	tests/runtime/reshaped_views \
	tests/runtime/shortages \
	tests/runtime/signatures \
	tests/runtime/snippets \
	tests/runtime/streams \
	tests/runtime/supplied \
	tests/runtime/swaps \
	tests/runtime/threads \
	tests/runtime/vendor_libraries \
	tests/runtime/verifier
check_PROGRAMS += $(runtime_tests)
TESTS += $(runtime_tests)

EXTRA_DIST += tests/runtime/control.h
tests_runtime_conformance_SOURCES = tests/runtime/conformance.c tests/runtime/moves.c \
	tests/runtime/moves.h

tests_runtime_shortages_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free \
	-Wl,--wrap=aligned_alloc,--wrap=strdup,--wrap=strndup,--wrap=realpath \
	-Wl,--wrap=mmap,--wrap=mprotect,--wrap=memfd_create,--wrap=pthread_create

tests_runtime_snippets_CPPFLAGS = $(AM_CPPFLAGS) -DGK_CC='"$(CC)"' \
	-DGK_CFLAGS='"$(CFLAGS) $(LDFLAGS)"' -DGK_LIBS='"$(RUNTIME_LIBS)"'

# Kernels and the stand-in driver are built outside libtool: they are loaded by path, never
# installed, and needed even in a static build.
LINK_TEST_LIBRARY = $(MKDIR_P) $(@D) && \
	$(CC) $(AM_CPPFLAGS) $(CPPFLAGS) $(AM_CFLAGS) $(CFLAGS) $(LDFLAGS) -g -fPIC -shared -o $@

test_kernels = tests/runtime/kernels/kernels.c tests/runtime/kernels/dialect.h \
	tests/runtime/kernels/gate.h tests/runtime/kernels/passed.c
standin_files = \
	tests/runtime/standin/capture.c \
	tests/runtime/standin/dispatchers.c \
	tests/runtime/standin/children.c \
	tests/runtime/standin/code.c \
	tests/runtime/standin/conditionals.c \
	tests/runtime/standin/devices.c \
	tests/runtime/standin/driver.c \
	tests/runtime/standin/feeders.c \
	tests/runtime/standin/graphs.c \
	tests/runtime/standin/insides.h \
	tests/runtime/standin/launches.c \
	tests/runtime/standin/ledger.c \
	tests/runtime/standin/memory.c \
	tests/runtime/standin/queue.c \
	tests/runtime/standin/standin.h \
	tests/runtime/standin/streams.c \
	tests/runtime/standin/textures.c \
	tests/runtime/standin/twins.c
EXTRA_DIST += $(test_kernels) $(standin_files) tests/runtime/kernels/kernels.gk
CLEANFILES += tests/runtime/kernels/kernels.so tests/runtime/kernels/kernels.fatbin \
	tests/runtime/standin/libcuda.so.1

EXTRA_DIST += tests/runtime/fixtures/extremes.cu tests/runtime/fixtures/nvtx_recorder.c \
	tests/runtime/fixtures/loading.cu tests/runtime/fixtures/sampling.cu tests/runtime/fixtures/unlike.cu
cuda_fixtures = \
	tests/runtime/fixtures/loading.ptx \
	tests/runtime/fixtures/extremes.fatbin \
	tests/runtime/fixtures/nvtx_recorder.so \
	tests/runtime/kernels/kernels.cubin \
	tests/runtime/kernels/kernels.ptx \
	tests/runtime/kernels/passed.ptx
CLEANFILES += $(cuda_fixtures)

check_DATA += tests/runtime/kernels/kernels.so
tests/runtime/kernels/kernels.so: $(test_kernels)
	$(AM_V_GEN)$(LINK_TEST_LIBRARY) $(srcdir)/tests/runtime/kernels/kernels.c

CLEANFILES += tests/runtime/kernels/passed.so
check_DATA += tests/runtime/kernels/passed.so
tests/runtime/kernels/passed.so: $(test_kernels)
	$(AM_V_GEN)$(LINK_TEST_LIBRARY) $(srcdir)/tests/runtime/kernels/passed.c

test_functions = tests/runtime/kernels/functions.c runtime/gkrt_call.h
EXTRA_DIST += tests/runtime/kernels/functions.c
CLEANFILES += tests/runtime/kernels/functions.so tests/runtime/kernels/cuda_functions.so
check_DATA += tests/runtime/kernels/functions.so
tests/runtime/kernels/functions.so: $(test_functions)
	$(AM_V_GEN)$(LINK_TEST_LIBRARY) -Wl,-Bsymbolic $(srcdir)/tests/runtime/kernels/functions.c

if HAVE_NVCC
check_DATA += tests/runtime/kernels/cuda_functions.so
tests/runtime/kernels/cuda_functions.so: $(test_functions)
	$(AM_V_GEN)$(LINK_TEST_LIBRARY) -Wl,-Bsymbolic -DFOR_CUDA \
		$(srcdir)/tests/runtime/kernels/functions.c $(RUNTIME_LIBS)

tests_runtime_libsupport_a_CPPFLAGS = $(AM_CPPFLAGS) -DHAVE_FATBIN=1
check_DATA += tests/runtime/kernels/kernels.fatbin tests/runtime/standin/libcuda.so.1

tests/runtime/kernels/kernels.fatbin: $(test_kernels)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) -x cu -fatbin -I$(top_srcdir) -o $@ \
		'-gencode=arch=compute_90,code=[sm_90,compute_90]' \
		$(srcdir)/tests/runtime/kernels/kernels.c

check_DATA += $(cuda_fixtures)
RUN_TEST_NVCC = $(MKDIR_P) $(@D) && $(NVCC) -x cu -arch=sm_90 -I$(top_srcdir) -o $@

tests/runtime/kernels/kernels.cubin: $(test_kernels)
	$(AM_V_GEN)$(RUN_TEST_NVCC) -cubin $(srcdir)/tests/runtime/kernels/kernels.c

tests/runtime/kernels/kernels.ptx: $(test_kernels)
	$(AM_V_GEN)$(RUN_TEST_NVCC) -ptx $(srcdir)/tests/runtime/kernels/kernels.c

tests/runtime/kernels/passed.ptx: $(test_kernels)
	$(AM_V_GEN)$(RUN_TEST_NVCC) -ptx $(srcdir)/tests/runtime/kernels/passed.c

tests/runtime/fixtures/loading.ptx: tests/runtime/fixtures/loading.cu
	$(AM_V_GEN)$(RUN_TEST_NVCC) -ptx $(srcdir)/tests/runtime/fixtures/loading.cu

tests/runtime/fixtures/extremes.fatbin: tests/runtime/fixtures/extremes.cu
	$(AM_V_GEN)$(RUN_TEST_NVCC) -fatbin $(srcdir)/tests/runtime/fixtures/extremes.cu

tests/runtime/fixtures/nvtx_recorder.so: tests/runtime/fixtures/nvtx_recorder.c
	$(AM_V_GEN)$(LINK_TEST_LIBRARY) $(srcdir)/tests/runtime/fixtures/nvtx_recorder.c

# -Bsymbolic keeps its plain names from binding to those of the program that loads it.
tests/runtime/standin/libcuda.so.1: $(standin_files) $(test_kernels) runtime/cuda/driver.h \
		runtime/cuda/control_kernels.h runtime/cuda/passing.h runtime/instance/control.h runtime/plan/move.h runtime/plan/format.h
	$(AM_V_GEN)$(LINK_TEST_LIBRARY) -Wl,-soname,libcuda.so.1,-Bsymbolic \
		$(srcdir)/tests/runtime/standin/*.c $(RUNTIME_LIBS) -lm
else
tests_runtime_libsupport_a_CPPFLAGS = $(AM_CPPFLAGS) -DHAVE_FATBIN=0
endif
