# One Makefile for the whole tree; each folder lists its own parts.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -DGK_NVCC='"$(NVCC)"' \
	-DGK_DATA_DIR='"$(pkgdatadir)"' $(CUDA_CPPFLAGS) $(COMPILER_CFLAGS)
AM_CFLAGS = -std=c11 $(WARNING_CFLAGS)

bin_PROGRAMS =
noinst_PROGRAMS =
noinst_LIBRARIES =
noinst_LTLIBRARIES =
check_PROGRAMS =
check_DATA =
TESTS =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md README.md docs scripts

include runtime/local.mk
include compiler/local.mk
include machines/local.mk
include stdlib/local.mk
include packaging/local.mk
include examples/local.mk
include bench/local.mk
include tests/local.mk

# The kernels that the tests compile.
clean-local:
	rm -rf cache
