# gkc looks for these beside itself, so a build tree has a link to them.
stddir = $(pkgdatadir)/std
dist_std_DATA = \
	stdlib/std/blas.gk \
	stdlib/std/comm.gk \
	stdlib/std/fft.gk \
	stdlib/std/histogram.gk \
	stdlib/std/lapack.gk \
	stdlib/std/linalg.gk \
	stdlib/std/nn.gk \
	stdlib/std/random.gk \
	stdlib/std/real_fft.gk \
	stdlib/std/scan.gk \
	stdlib/std/scatter.gk \
	stdlib/std/sorting.gk \
	stdlib/std/sparse.gk

stdcodedir = $(stddir)/code
dist_stdcode_DATA = \
	stdlib/std/code/bins.h \
	stdlib/std/code/blas.c \
	stdlib/std/code/blas.h \
	stdlib/std/code/blas_cuda.c \
	stdlib/std/code/blas_host.c \
	stdlib/std/code/both_ends.h \
	stdlib/std/code/comm.c \
	stdlib/std/code/fft.h \
	stdlib/std/code/fft_cuda.c \
	stdlib/std/code/fft_host.c \
	stdlib/std/code/fft_library.h \
	stdlib/std/code/halves.h \
	stdlib/std/code/histogram.cu \
	stdlib/std/code/histogram_host.c \
	stdlib/std/code/lapack_cuda.c \
	stdlib/std/code/lapack_host.c \
	stdlib/std/code/lapack_nans.cu \
	stdlib/std/code/launches.cuh \
	stdlib/std/code/linalg.c \
	stdlib/std/code/linalg.h \
	stdlib/std/code/linalg_cuda.c \
	stdlib/std/code/linalg_host.c \
	stdlib/std/code/linalg_pointers.cu \
	stdlib/std/code/nn.cu \
	stdlib/std/code/nn_host.c \
	stdlib/std/code/numbers.h \
	stdlib/std/code/philox.h \
	stdlib/std/code/random.cu \
	stdlib/std/code/random_host.c \
	stdlib/std/code/scan.cu \
	stdlib/std/code/scan_host.c \
	stdlib/std/code/scatter.cu \
	stdlib/std/code/scatter.cuh \
	stdlib/std/code/scatter_host.c \
	stdlib/std/code/scatter_sorted.cu \
	stdlib/std/code/scatter_steps.cu \
	stdlib/std/code/sort_host.c \
	stdlib/std/code/sort_keys.h \
	stdlib/std/code/sort_radix.cu \
	stdlib/std/code/sort_rows.cu \
	stdlib/std/code/sparse_cuda.c \
	stdlib/std/code/sparse_host.c \
	stdlib/std/code/sparse_rows.cu

EXTRA_gkc_DEPENDENCIES = stdlib/linked
stdlib/linked:
	$(AM_V_GEN)$(MKDIR_P) stdlib && { test -d stdlib/std || \
		{ rm -f stdlib/std && $(LN_S) "$(abs_top_srcdir)/stdlib/std" stdlib/std; }; } && touch $@

distclean-local:
	rm -f stdlib/linked; test ! -h stdlib/std || rm -f stdlib/std
