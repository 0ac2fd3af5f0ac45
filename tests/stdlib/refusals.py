"""Matrices that the libraries must refuse. Usage: refusals.py GKC BACKEND"""

import subprocess
import sys
from pathlib import Path

import numpy as np

GKC, BACKEND = sys.argv[1:]


def compile_graph(text):
    Path("g.gk").write_text('import "std/lapack.gk"; import "std/sparse.gk";\n' + text)
    subprocess.run([GKC, "g.gk", f"--target={BACKEND}"], check=True)


def run(*flags, **inputs):
    for name, value in inputs.items():
        np.save(name, value)
    files = [f"--in={name}={name}.npy" for name in inputs]
    command = [GKC, "run", "g.gkp", f"--backend={BACKEND}", *files, *flags]
    return subprocess.run(command, capture_output=True, text=True)


def assert_fails(outcome, message):
    assert outcome.returncode == 1 and message in outcome.stderr, outcome


def nans_stop_a_factorisation(type, dtype):
    """Reference LAPACK stops at the first leading minor that holds a NaN."""
    n = 150
    places = [(0, 0), (5, 2), (70, 70), (99, 31), (n - 1, 0), (n - 1, n - 1)]
    root = np.random.default_rng(0).normal(size=(n, n))
    a = np.tile(root @ root.T + n * np.eye(n), (len(places) + 1, 1, 1)).astype(dtype)
    for matrix, (row, column) in zip(a[:-1], places, strict=True):
        matrix[row, column] = matrix[column, row] = np.nan
    compile_graph(
        f"input {type} a[{len(a)}, {n}, {n}]; output i32 failed[{len(a)}, 2];"
        f"entry report {{ for i in 0..{len(a)} {{ for lower in 0..2 {{"
        "    t = a[i]; failed[i, lower] = potrf(t, lower=lower == 1); } } }"
        f"output {type} factor[{n}, {n}];"
        "entry ignore { factor = a[3]; unread = potrf(factor); }"
    )
    outcome = run("--entry=report", "--out=failed=failed.npy", a=a)
    assert outcome.returncode == 0, outcome
    wanted = [[row + 1] * 2 for row, _ in places] + [[0, 0]]
    assert np.load("failed.npy").tolist() == wanted, (type, np.load("failed.npy"))
    assert_fails(run("--entry=ignore", a=a), "not positive definite")


def an_empty_matrix_is_no_fault():
    compile_graph("scalar i32 n in 0..9; input f64 a[n, n]; output f64 y[n, n]; y = cholesky(a);")
    for a in (np.eye(0), 4 * np.eye(3)):
        outcome = run("--out=y=y.npy", a=a)
        assert outcome.returncode == 0 and np.array_equal(np.load("y.npy"), a / 2), outcome


def bad_indices_stop_a_product(call):
    compile_graph(
        "input i32 offsets[4]; input i32 columns[4]; input f32 x[3, 2];"
        f"const f32 values[4] = [1, 2, 3, 4]; output f32 y[3]; y = {call};"
    )
    x = np.float32([[1, 0], [10, 0], [100, 0]])
    for offsets in ([1, 1, 2, 4], [0, 3, 2, 4], [0, 1, 2, 3], [0, 1, 2, 1 << 30]):
        assert_fails(run(offsets=offsets, columns=[0, 1, 2, 2], x=x), "offsets do not ascend")
    for columns in ([0, 1, 2, 3], [-1, 1, 2, 2], [0, 1 << 30, 2, 2]):
        assert_fails(run(offsets=[0, 1, 2, 4], columns=columns, x=x), "a column is out of range")
    # SciPy allows a row's columns in any order, and adds up those that repeat.
    outcome = run(offsets=[0, 0, 3, 4], columns=[2, 0, 2, 1], x=x)
    assert outcome.stdout == "y: f32[3] = 0 402 40\n", outcome


def bad_matrices_stop_a_solver():
    calls = {
        "solve(a, a[0])": "the matrix is singular",
        "solve_triangular(a, a[0])": "the matrix is singular",
        "inv(broadcast_to(a, [3, 2, 2]))[0, 0]": "the matrix is singular",
        "lu_solve(a, i32(a[0]), a[0])": "a pivot is out of range",
        "svdvals(a / 0)": "the matrix holds a NaN or an infinity",
    }
    entries = "".join(f"entry e{i} {{ y = {call}; }}" for i, call in enumerate(calls))
    compile_graph("input f64 a[2, 2]; output f64 y[2];" + entries)
    for i, message in enumerate(calls.values()):
        assert_fails(
            run(f"--entry=e{i}", a=np.float64([[1, 2], [0, 0]])), f"g.gk:2: error: {message}"
        )
    for call, message in {
        "solve(a, a[:, 0])": "the matrix is not square",
        "det(a[0])": "a matrix has at least two axes",
        "solve(a[:, :2], a[0])": "as many rows as the matrix",
        "rfft(complex(a, 0))": "rfft takes real data",
    }.items():
        Path("g.gk").write_text(f"input f64 a[2, 3];\ny = {call};")
        outcome = subprocess.run([GKC, "schedule", "g.gk"], capture_output=True, text=True)
        assert_fails(outcome, message)
        assert outcome.stderr.startswith("g.gk:2:5: error"), outcome


bad_matrices_stop_a_solver()
an_empty_matrix_is_no_fault()
for type, dtype in [("f32", np.float32), ("f64", np.float64), ("c64", np.complex64)]:
    nans_stop_a_factorisation(type, dtype)
for call in ["spmv({}, x[:, 0])", "spmv_even({}, x[:, 0])", "spmm({}, x)[:, 0]"]:
    bad_indices_stop_a_product(call.format("offsets, columns, values"))
