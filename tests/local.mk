EXTRA_DIST += tests/install/projects.sh
installcheck-local:
	bash $(srcdir)/tests/install/projects.sh "$(bindir)" "$(libdir)" "$(datadir)"

if HAVE_CHECK

check_LIBRARIES = tests/libharness.a
tests_libharness_a_SOURCES = tests/support/harness.c tests/support/harness.h \
	tests/support/safetensors.h tests/support/usage.h
tests_libharness_a_CPPFLAGS = $(AM_CPPFLAGS) -DGK_SOURCE_DIR='"$(abs_top_srcdir)"' \
	-DGK_BUILD_DIR='"$(abs_top_builddir)"'

AM_CFLAGS += $(CHECK_CFLAGS)
# Check's macros take longer to optimise than these tests take to run.
tests/compiler/%.o tests/runtime/%.o: private override CFLAGS += -O0
tests/runtime/huge.o tests/runtime/linking.o: private override CFLAGS := $(usual_flags)
TEST_LDADD = tests/libharness.a $(COMPILER_LDADD) $(COMPILER_LIBS) $(DEMANGLE_LIBS) $(CHECK_LIBS)

check_PROGRAMS += tests/support/skips
TESTS += tests/support/skips

include tests/compiler/local.mk
include tests/fuzz/local.mk
include tests/released/local.mk
include tests/runtime/local.mk
include tests/schedule/local.mk
include tests/stdlib/local.mk

else

check-local:
	@echo "The tests need Check, which configure did not find." >&2; exit 1

endif
