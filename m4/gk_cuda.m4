# GK_CUDA
# -------
# Finds the CUDA toolkit. The runtime needs only its headers, since it opens the driver itself;
# nvcc builds the tests' kernels, and is where gkc looks last for one.
AC_DEFUN([GK_CUDA], [
AC_ARG_WITH([cuda],
    [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@], [build the CUDA back end, with the toolkit in DIR @<:@default: if found@:>@])],
    [], [with_cuda=check])
AC_ARG_VAR([NVCC], [the CUDA compiler])
gk_cuda_wanted=$with_cuda
AS_CASE([$with_cuda],
    [no], [NVCC=],
    [yes|check], [AC_PATH_PROG([NVCC], [nvcc], [], [$PATH:${CUDA_HOME:-/usr/local/cuda}/bin])
                  gk_cuda_root=${NVCC%/bin/nvcc}],
    [AC_PATH_PROG([NVCC], [nvcc], [], [$with_cuda/bin])
     gk_cuda_root=$with_cuda])
with_cuda=no
AS_IF([test "$gk_cuda_wanted" != no], [
    AS_IF([test -n "$gk_cuda_root" && test "$gk_cuda_root" != /usr],
          [CUDA_CPPFLAGS="-isystem $gk_cuda_root/include"])
    gk_saved_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS"
    AC_MSG_CHECKING([for the headers of CUDA 12.4 or later, with NVTX])
    AC_COMPILE_IFELSE(
        [AC_LANG_PROGRAM([[#include <cudaTypedefs.h>
                           #include <nvtx3/nvToolsExt.h>]], [[PFN_cuKernelGetParamInfo_v12040 f = 0; (void)f;]])],
        [with_cuda=yes])
    AC_MSG_RESULT([$with_cuda])
    CPPFLAGS=$gk_saved_CPPFLAGS
    AS_IF([test "$with_cuda" = no && test "$gk_cuda_wanted" != check],
          [AC_MSG_ERROR([--with-cuda was given, but there are no headers of CUDA 12.4 or later, with NVTX])])
])
AS_IF([test "$with_cuda" = yes], [CUDA_CPPFLAGS="$CUDA_CPPFLAGS -DGK_WITH_CUDA"], [CUDA_CPPFLAGS=])
AC_SUBST([CUDA_CPPFLAGS])
AM_CONDITIONAL([WITH_CUDA], [test "$with_cuda" = yes])
AM_CONDITIONAL([HAVE_NVCC], [test "$with_cuda" = yes && test -n "$NVCC"])
])
