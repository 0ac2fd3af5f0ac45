AC_PREREQ([2.69])
AC_INIT([gkc], [0.1.0])
AC_CONFIG_SRCDIR([runtime/gkrt.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
: ${AR_FLAGS=cr}
AC_SUBST([ARFLAGS], [$AR_FLAGS])
LT_INIT
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_COMPILE_IFELSE(
    [AC_LANG_SOURCE([[_Static_assert(sizeof(void *) == 8 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "");]])],
    [], [AC_MSG_ERROR([plans are read in place, which needs a 64-bit little-endian machine])])

AC_CHECK_PROGS([BISON], [bison])
AC_CHECK_PROGS([FLEX], [flex])
AS_IF([test -z "$BISON" || test -z "$FLEX"], [AC_MSG_ERROR([gkc needs flex and bison 3.6 or later])])

AC_CHECK_HEADERS([xxhash.h uthash.h], [], [AC_MSG_ERROR([gkc needs the headers of xxHash and uthash])])
PKG_CHECK_MODULES([COMPILER], [yaml-0.1 jansson >= 2.11 libdw libelf libzstd libzip >= 1.6])
COMPILER_LIBS="$COMPILER_LIBS -lm"

dnl The runtime links only what libc itself lacks, which in glibc 2.34 and later is nothing.
AC_SEARCH_LIBS([dlopen], [dl], [], [AC_MSG_ERROR([gkc needs dlopen])])
AC_SEARCH_LIBS([pthread_create], [pthread], [], [AC_MSG_ERROR([gkc needs POSIX threads])])
AC_SUBST([RUNTIME_LIBS], [$LIBS])
LIBS=
AC_SEARCH_LIBS([__cxa_demangle], [stdc++ c++abi], [],
               [AC_MSG_ERROR([gkc needs a C++ runtime, to read C++ symbols])])
AC_SUBST([DEMANGLE_LIBS], [$LIBS])
LIBS=

PKG_CHECK_MODULES([CHECK], [check >= 0.13], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])
PKG_CHECK_MODULES([STB], [stb], [have_stb=yes], [have_stb=no])
AM_CONDITIONAL([HAVE_STB], [test "$have_stb" = yes])

GK_CUDA

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla"
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_CONFIG_FILES([Makefile gkrt.pc:runtime/gkrt.pc.in])
AC_OUTPUT

AC_MSG_NOTICE([CUDA back end: $with_cuda; tests: $have_check; image example: $have_stb])
