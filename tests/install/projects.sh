#!/usr/bin/env bash
# Uses an installed gkc as other people's projects do: projects.sh BINDIR LIBDIR DATADIR
set -euo pipefail
examples=$(cd "$(dirname "$0")/../../examples" && pwd)
bindir=$1 libdir=$2 datadir=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PKG_CONFIG_PATH=$libdir/pkgconfig ACLOCAL_PATH=$datadir/aclocal gkc_DIR=$libdir/cmake/gkc
export LD_LIBRARY_PATH=$libdir GKC_CACHE_DIR=${GKC_CACHE_DIR-$work/cache}
unset MAKEFLAGS MFLAGS MAKELEVEL

fail() {
    echo "FAIL: $PWD: $*" >&2
    exit 1
}

logged() {
    "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2 && fail "$*"; }
}

expect() {
    local wanted=$1 found
    shift
    found=$("$@" | xargs)
    [[ $found == "$wanted" ]] || fail "'$*' gives '$found', not '$wanted'"
}

has() {
    command -v "$1" >/dev/null && return
    echo "SKIP: [tool] the installed gkc with $1: there is no $1"
    [[ " ${GK_TEST_ALLOWED_SKIPS-tool} " == *" tool "* ]] || fail "that skip is not allowed"
    false
}

# enter EXAMPLE FOLDER
enter() {
    cp -R --no-preserve=mode "$examples/$1" "$work/$2"
    cd "$work/$2"
}

stamps() {
    stat --format=%y "$@"
}

# rebuilds_exactly PLAN PROGRAM OUTPUT NEW-DEFINITION NEW-OUTPUT BUILD-COMMAND...
rebuilds_exactly() {
    local plan=$1 program=$2 output=$3 definition=$4 new_output=$5 before
    shift 5
    logged "$@"
    expect "$output" "$program"

    before=$(stamps "$plan" "$program")
    touch unrelated.h
    logged "$@"
    [[ $(stamps "$plan" "$program") == "$before" ]] || fail "it was rebuilt for no reason"

    before=$(stamps "$plan")
    touch main.c
    logged "$@"
    [[ $(stamps "$plan") == "$before" ]] || fail "the plan was rebuilt for main.c"

    echo "#define $definition" >'new header.h'
    echo '#include "new header.h"' >kernels.h
    logged "$@"
    expect "$new_output" "$program"

    before=$(stamps "$plan")
    touch 'new header.h'
    logged "$@"
    [[ $(stamps "$plan") != "$before" ]] || fail "a header with a space in its name is not followed"

    mv 'new header.h' kernels.h
    touch kernels.h
    logged "$@"
    before=$(stamps "$plan" "$program")
    logged "$@"
    [[ $(stamps "$plan" "$program") == "$before" ]] || fail "a header that is gone is still wanted"
    echo "PASS: ${PWD##*/}"
}

enter make 'with make'
rebuilds_exactly smooth.gkp ./main '8 12 14 15' 'WEIGHT 1' '16 16 16 16' make -j2
logged make clean
expect 'Makefile kernels.c kernels.h main.c smooth.gk unrelated.h' env LC_ALL=C ls

enter automake with-automake
logged autoreconf --install
mkdir build
(cd build && logged ../configure)
rebuilds_exactly build/powers.gkp build/powers '1 2 4 8' 'BASE 3' '1 3 9 27' make -C build -j2
logged make -C build distclean
expect '' find build -type f

for tool in make ninja; do
    if ! has cmake || ! has "$tool"; then continue; fi
    enter cmake "with cmake and $tool"
    [[ $tool == ninja ]] && generator=Ninja || generator='Unix Makefiles'
    logged cmake -B build -G "$generator" -DGKC_FLAGS=--arch=sm_75
    rebuilds_exactly build/limiter.gkp build/clip '1 2 3 3' 'CEILING 5' '1 2 4 5' cmake --build build
done

# builds_for ARCH CMAKE-OPTION...: what gkc_add_plan passes to --arch, with an nvcc that
# knows 75, 80, 86, 90 and 100 and a GPU that is 8.6.
builds_for() {
    local wanted=$1 found
    shift
    NVCC=$PWD/nvcc PATH=$PWD:$PATH logged cmake -B build -G 'Unix Makefiles' -U '*CUDA*' -U GKC_FLAGS "$@"
    found=$(grep -ohE -- '--arch[ =][^ ]+' build/CMakeFiles/limiter.dir/build.make | sort -u | cut -c8- || true)
    [[ $found == "$wanted" ]] || fail "'$*' gives the architectures '$found', not '$wanted'"
}
if has cmake; then
    enter cmake architectures
    printf '#!/bin/sh\nprintf "compute_%%s\\\\n" 75 80 86 100 90\n' >nvcc
    printf '#!/bin/sh\necho 8.6; echo 8.6\n' >nvidia-smi
    chmod +x nvcc nvidia-smi
    list=-DCMAKE_CUDA_ARCHITECTURES
    builds_for ''
    builds_for '' "$list=OFF"
    builds_for sm_80,compute_90,sm_90a,compute_90a "$list=80-real;90-virtual;90a"
    builds_for sm_75,sm_80,sm_86,sm_90,sm_100 "$list=all"
    builds_for sm_75,sm_80,sm_90,sm_100 "$list=all-major"
    builds_for sm_86 "$list=native"
    builds_for compute_75,sm_90,compute_90 "$list=60;90"
    builds_for sm_90,compute_90 "$list=60-real;90"
    builds_for '' "$list=35;52"
    builds_for sm_75 "$list=90" -DGKC_FLAGS=--arch=sm_75
    CUDAARCHS=80-real builds_for sm_80
    CUDAARCHS=80-real builds_for sm_90 "$list=90-real"
    if has nvcc; then
        sed -i 's/^project(clip C)/project(clip C CUDA)/' CMakeLists.txt
        rm -r build
        logged cmake -B build -G 'Unix Makefiles'
        ! grep -q -- --arch build/CMakeFiles/limiter.dir/build.make || fail "it follows CMake's default"
    fi
    echo "PASS: architectures"
fi

enter minimal static
logged "$bindir/gkc" scale.gk
read -ra flags < <(pkg-config --cflags --libs --static gkrt | sed 's/-lgkrt/-l:libgkrt.a/')
logged cc main.c "${flags[@]}"
expect '10 20 30 40' env -u LD_LIBRARY_PATH ./a.out
echo "PASS: static"

# completions WORD...: of the last one.
completions() {
    COMP_WORDS=("$bindir/gkc" "$@") COMP_CWORD=$#
    _gkc "$bindir/gkc" || true
    printf '%s\n' "${COMPREPLY[@]}"
}
# shellcheck source=packaging/gkc.bash
source "$datadir/bash-completion/completions/gkc"
expect 'schedule scale.gk' completions sc
expect 'scale.gkp' completions inspect ''
expect '--html --header --help' completions inspect --h
expect 'memory' completions --objective m
expect 'memory' completions run --objective = m
expect 'host,rtx3090 host,rtx4090' completions --target host,r
expect 'main.c' completions run --in x = m
expect 'main.c' completions -o m
echo "PASS: completion"

for option in $("$bindir/gkc" --help | grep -oE -- '--[a-z-]+' | sort -u); do
    grep -qF -- "${option//-/\\-}" "$datadir/man/man1/gkc.1" || fail "gkc.1 lacks $option"
done
for function in $(nm -D --defined-only "$libdir/libgkrt.so" | grep -oE 'gkrt_[a-z_]+'); do
    grep -qF "$function()" "$datadir/man/man3/gkrt.3" || fail "gkrt.3 lacks $function"
done
if has mandoc; then
    logged mandoc -T lint -W error "$datadir"/man/man{1/gkc.1,3/gkrt.3,5/gk.5}
fi
echo "PASS: manual pages"
