# shellcheck shell=bash
# Set-up shared by the scripts in this folder and .ci/run, which source this file.
#
#   CONFIGURE_FLAGS   configure again, with these flags (such as --without-cuda)
#   JOBS              how many jobs make runs at once; by default, one for each core

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
jobs=${JOBS:-$(getconf _NPROCESSORS_ONLN)}
packages_changed=false
export GKC_CACHE_DIR=${GKC_CACHE_DIR-$build/cache}

build_packages=(build-essential autoconf automake libtool pkg-config flex bison check libyaml-dev
    libjansson-dev libxxhash-dev uthash-dev libelf-dev libdw-dev libzstd-dev libzip-dev libstb-dev)
test_packages=(libopenblas-dev libfftw3-dev mpi-default-dev mpi-default-bin cmake ninja-build
    graphviz)

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

# quietly LOG COMMAND...: keeps the command's output in build/LOG.log, and shows it on failure.
quietly() {
    local log=$build/$1.log
    shift
    mkdir -p "$build"
    "$@" >"$log" 2>&1 && return
    cat "$log" >&2
    die "'$*' failed; its output is above, and in $log"
}

# in_folder FOLDER COMMAND...
in_folder() (
    cd "$1" && shift && "$@"
)

has_apt() {
    command -v apt-get >/dev/null && command -v dpkg-query >/dev/null
}

is_installed() {
    [[ $(dpkg-query --show --showformat='${db:Status-Status} ' "$1" 2>/dev/null) =~ (^| )installed ]]
}

install_packages() {
    if ! has_apt; then
        echo "This system has no apt. If a step fails, install its equivalents of: $*"
        return
    fi
    local package missing=() as_root=()
    for package; do
        # pkg-config is only another name for pkgconf in recent releases.
        [[ $package == pkg-config ]] && is_installed pkgconf && continue
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    if ((EUID != 0)); then
        as_root=(sudo)
        sudo true || die "that needs root. As root, run: apt-get install ${missing[*]}"
    fi
    mkdir -p "$build"
    # One unreachable source fails the update, though the others may have all that is needed.
    "${as_root[@]}" apt-get update >"$build/apt-update.log" 2>&1 ||
        echo "apt-get update failed (see $build/apt-update.log); trying to install anyway"
    quietly apt-install "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install --yes --no-install-recommends "${missing[@]}"
    packages_changed=true
}

# Once there is a Makefile, it reruns these steps itself when their inputs change.
configure_if_needed() {
    local flags
    read -ra flags <<<"${CONFIGURE_FLAGS:-}"
    if [[ ! -x $root/configure || ! -f $root/Makefile.in || ! -f $root/build-aux/ltmain.sh ]]; then
        echo "Running autoreconf"
        quietly autoreconf in_folder "$root" autoreconf --install
    fi
    if [[ ! -f $build/Makefile ]] || ((${#flags[@]})); then
        echo "Configuring"
        quietly configure in_folder "$build" ../configure "${flags[@]}"
    elif $packages_changed; then
        echo "Configuring again, for the new packages"
        quietly configure in_folder "$build" ./config.status --recheck
    fi
}

set_up_and_build() {
    install_packages "${build_packages[@]}"
    configure_if_needed
    echo "Building in $build"
    quietly make make -C "$build" -j "$jobs"
}

# install_python_packages REQUIREMENTS: into build/venv.
install_python_packages() {
    install_packages python3 python3-venv
    [[ -x $build/venv/bin/pip ]] || quietly venv python3 -m venv "$build/venv"
    quietly pip "$build/venv/bin/pip" install --requirement "$1"
}

# A python3 that already has the tests' modules may also have PyTorch, so it is kept.
set_up_for_tests() {
    install_packages "${test_packages[@]}"
    python3 -c 'import numpy, safetensors, scipy, yaml; exit(numpy.__version__ < "2")' 2>/dev/null && return
    install_python_packages "$root/tests/requirements.txt"
    PATH=$build/venv/bin:$PATH
}

# write_abi FILE: libgkrt's functions and the types of gkrt.h.
write_abi() {
    install_packages abigail-tools
    install -D "$root/runtime/gkrt.h" "$build/public/gkrt.h"
    abidw --headers-dir "$build/public" --drop-private-types --exported-interfaces-only \
        --no-architecture --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed \
        --out-file "$1" "$build/.libs/libgkrt.so"
    grep -q "var-decl name='arena_bytes'" "$1" || die "libgkrt has no debug information"
}

# make_words FOLDER TEXT: expands make's variables in TEXT, and prints a word on each line.
make_words() {
    # Bringing the Makefile up to date prints too, so that comes first.
    make -C "$1" Makefile >/dev/null
    make -C "$1" --silent --no-print-directory --eval="words: ; @printf '%s\\n' $2" words
}

# run_tests FOLDER [TEST...]: runs `make check` in a build folder, and sums up the tests' logs.
run_tests() {
    local folder=$1 tests status=0
    shift
    tests=("$@")
    # shellcheck disable=SC2016 # make expands it
    (($#)) || mapfile -t tests < <(make_words "$folder" '$(TESTS)')
    [[ ${tests[*]} ]] || die "there are no tests; is Check installed?"
    set_up_for_tests
    local check=(make -C "$folder" -j "$jobs" check)
    (($# == 0)) || check+=(check_PROGRAMS="$*")
    quietly make-tests "${check[@]}" TESTS=
    "${check[@]}" TESTS="${tests[*]}" >"$folder/check.log" 2>&1 || status=$?
    report_tests "$folder" "${tests[@]}" || return
    ((status == 0)) || die "make check failed; see $folder/check.log"
}

# A program that fails without Check counting a failure, as in a crash, counts as one failure.
report_tests() {
    local folder=$1 test closing failures passed=0 failed=0 failing_logs=() skips=() log
    local counts='Checks: ([0-9]+), Failures: ([0-9]+), Errors: ([0-9]+)'
    shift
    for test; do
        log=$folder/$test.log
        closing=$(grep -aE "^[0-9]+%: $counts" "$log" | tail -n 1) || true
        failures=0
        if [[ $closing =~ $counts ]]; then
            failures=$((BASH_REMATCH[2] + BASH_REMATCH[3]))
            passed=$((passed + BASH_REMATCH[1] - failures))
        fi
        printf '%s\n%s\n' "$test" "${closing:-no closing line}"
        mapfile -t -O "${#skips[@]}" skips < <(sed -n "s|^SKIP: |$test: |p" "$log" | sort -u)
        if ! grep -qE '^:global-test-result: (PASS|SKIP)' "$folder/$test.trs"; then
            failing_logs+=("$log")
            ((failures)) || failures=1
        fi
        failed=$((failed + failures))
    done
    if ((${#skips[@]})); then
        printf '\nNot done:\n'
        printf '  %s\n' "${skips[@]}"
    fi
    for log in "${failing_logs[@]}"; do
        printf '\n==> %s <==\n' "$log"
        cat "$log" || true
    done
    printf '\n%d passed, %d failed, %d skipped\n' "$passed" "$failed" "${#skips[@]}"
    ((failed == 0))
}
