#!/usr/bin/env python3
"""libraries.py GKC BACKEND LIBRARY: compares its functions with NumPy's, in the current folder."""

import sys

import numpy as np
import scipy
from sheet import Sheet

FULL_TYPES = ["f32", "f64", "c64", "c128"]


def products(sheet, type):
    (a, av), (b, bv) = sheet.random(type, 7, 9), sheet.random(type, 9, 5)
    (s, sv), (t, tv) = sheet.random(type, 2, 3, 7, 9), sheet.random(type, 3, 9, 4)
    for text, wanted, callee in [
        (f"{a} @ {b}", av @ bv, "matmul"),
        (f"transpose({a}) @ {a}", av.T @ av, "matmul"),
        (f"{a}[1:, 2:] @ transpose({a}[:3, :7])", av[1:, 2:] @ av[:3, :7].T, "matmul"),
        (f'einsum("ij,jk->ki", {a}, {b})', (av @ bv).T, "matmul"),
        (f"{a}[:, ::2] @ (-{b})[:5]", av[:, ::2] @ -bv[:5], "matmul"),
        (f"{a} @ {b}[:, :1]", av @ bv[:, :1], "matmul"),
        (f"{a}[:1] @ {b}", av[:1] @ bv, "matmul"),
        (f"{a} @ {b}[:, 2]", av @ bv[:, 2], "matvec"),
        (f"{a}[3] @ {b}", av[3] @ bv, "matvec"),
        (f"{s}[0] @ {t}", sv[0] @ tv, "matmul_batched"),
        (f"{s} @ {t}", sv @ tv, "matmul_batched"),
        (f"{s}[:, :1] @ {t}", sv[:, :1] @ tv, None),
        (f"{s}[1] @ {b}", sv[1] @ bv, "matmul_each"),
        (f"{a} @ {t}", av @ tv, "matmul"),
        (f'einsum("bhqd,bhkd->bhqk", {s}, {s})', sv @ sv.swapaxes(2, 3), "matmul_batched"),
        (
            f'einsum("bqhd,bkhd->bhqk", {s}, {s})',
            np.einsum("bqhd,bkhd->bhqk", sv, sv),
            "matmul_batched",
        ),
        (f'einsum("bki,bkj->bij", {t}, {t})', tv.swapaxes(1, 2) @ tv, "matmul_batched"),
        (f"{a}[0] @ {a}[1]", av[0] @ av[1], None),
        (f"{a}[:, :0] @ {b}[:0]", av[:, :0] @ bv[:0], None),
        (f"matmul({a}[:, :0], {b}[:0])", av[:, :0] @ bv[:0], "matmul"),
    ]:
        sheet.expect(type, np.asarray(wanted), f"$ = {text};", callee)
    wanted = av.copy()
    wanted[:, 1:6] = av @ bv
    sheet.expect(type, wanted, f"$ = {a}; $[:, 1:6] = $ @ {b};", "matmul")
    sheet.expect(type, wanted, f"$ = {a}; $[:, 1:6] = {a} @ {b};", "matmul")
    wanted[:, 1:6] = av[:, 1:6] / 2 - av[:, :5] @ bv[:5].T
    cube = np.stack([av @ bv, av[:, :5]], -1)
    sheet.expect(
        type, cube, f"$[:, :, 0] = 0; gemm($[:, :, 0], {a}, {b}); $[:, :, 1] = {a}[:, :5];"
    )
    sheet.expect(type, cube, f"$[:, :, 0] = matmul({a}, {b}); $[:, :, 1] = {a}[:, :5];")
    call = f"gemm($[:, 1:6], {a}[:, :5], {b}[:5], transpose_b=true, alpha=-1, beta=0.5)"
    sheet.expect(type, wanted, f"$ = {a}; {call};")


def triangles(sheet, type):
    (a, av), bv = sheet.random(type, 6, 8), sheet.random(type, 6, 6)[1]
    t, tv = sheet.given(type, bv / 4 + 2 * np.eye(6))
    for lower in (0, 1):
        part = np.tril if lower else np.triu
        for adjoint in (0, 1):
            flags = f"lower={lower}, adjoint={adjoint}"
            x = av[:4, :6].conj().T if adjoint else av
            update = f"syrk($, {a + '[:4, :6]' * adjoint}, {flags}, alpha=-1, beta=2)"
            start = bv - 1j * np.diag(np.diag(bv).imag) if type[0] == "c" else bv
            wanted = start + part(start - x @ x.conj().T)
            sheet.expect(type, wanted, f"$ = {sheet.given(type, start)[0]}; {update};")
            inverse = np.linalg.inv(part(tv).conj().T if adjoint else part(tv))
            sheet.expect(type, inverse @ av, f"$ = {a}; trsm($, {t}, {flags});")
            sheet.expect(type, inverse @ av[:, 0], f"$ = {a}[:, 0]; trsm($, {t}, {flags});")
            wanted = np.column_stack([av[:, 0], inverse @ av[:, 1]])
            sheet.expect(type, wanted, f"$ = {a}[:, :2]; trsm($[:, 1], {t}, {flags});")
            solve = f"trsm($, {t}, {flags}, right=true)"
            sheet.expect(type, av[:4, 2:] @ inverse, f"$ = {a}[:4, 2:]; {solve};")


def blas():
    sheet = Sheet("blas")
    for type in [*FULL_TYPES, "f16", "bf16"]:
        products(sheet, type)
    for type in FULL_TYPES:
        triangles(sheet, type)
    (a, av), (b, bv) = sheet.random("bf16", 530, 600), sheet.random("bf16", 520, 600)
    sheet.expect("bf16", av @ bv.T, f"$ = {a} @ transpose({b});", "matmul")
    sheet.expect("bf16", av.T @ av, f"$ = transpose({a}) @ {a};", "matmul")
    (i, iv), (f, fv) = sheet.random("i32", 4, 4), sheet.random("f32", 4, 4)
    sheet.expect("i32", iv @ iv, f"$ = {i} @ {i};")
    sheet.expect("f64", iv @ fv, f"$ = {i} @ {f};", "matmul")
    sheet.expect("f32", fv @ fv @ fv + fv, f"t = {f}; t = t @ t; $ = {f}; $ += t @ {f};", "matmul")
    return sheet


def lapack():
    sheet = Sheet("lapack")
    for type in FULL_TYPES:
        root = sheet.random(type, 40, 40)[1]
        a, av = sheet.given(type, root @ root.conj().T + 40 * np.eye(40))
        sheet.expect(type, np.linalg.cholesky(av), f"$ = cholesky({a});")
        wanted = av.copy()
        wanted[3:, 3:] = np.tril(av[3:, 3:], -1) + np.linalg.cholesky(av[3:, 3:]).conj().T
        sheet.expect(type, wanted, f"$ = {a}; check !potrf($[3:, 3:], lower=false);")
    stack = np.stack([[av, 2 * av]] * 2)
    a, av = sheet.given("c128", stack)
    sheet.expect("c128", np.linalg.cholesky(av, upper=True), f"$ = cholesky({a}, upper=true);")
    a, av = sheet.given("i32", np.array([[4, 1], [1, 3]]))
    sheet.expect("f64", np.linalg.cholesky(av), f"$ = cholesky({a});")
    a, _ = sheet.given("f64", np.diag([1.0, 2, -3, 4]))
    sheet.expect("i32", np.array(3), f"t = {a}; $ = potrf(t);")
    return sheet


def solvers(sheet, type, *batch):
    real = {"c64": "f32", "c128": "f64"}.get(type, type)
    n = 7
    noise = sheet.random(type, *batch, n, n)[1]
    a, av = sheet.given(type, noise / 4 + 2 * np.eye(n)[::-1])
    (b, bv), (v, vv) = sheet.random(type, 3, n, 2), sheet.random(type, n)
    factors, pivots = scipy.linalg.lu_factor(av)
    sign, logarithm = np.linalg.slogdet(av)
    for kind, wanted, statements in [
        (type, np.linalg.solve(av, vv), f"$ = solve({a}, {v});"),
        (type, np.linalg.solve(av, bv), f"$ = solve({a}, {b});"),
        (type, np.linalg.inv(av), f"$ = inv({a});"),
        (type, np.linalg.det(av), f"$ = det({a});"),
        (type, sign * logarithm, f"(s, t) = slogdet({a}); $ = s * t;"),
        (type, factors, f"($, p) = lu_factor({a});"),
        ("i32", pivots, f"(f, $) = lu_factor({a});"),
        (type, np.linalg.solve(av.mT.conj(), vv), f"$ = lu_solve(f, p, {v}, trans=2);"),
        (real, np.linalg.eigvalsh(av, "U"), f'$ = eigvalsh({a}, UPLO="U");'),
        (
            type,
            np.tril(av, -1),
            f"(w, z) = eigh({a}); $ = below(times_adjoint(z * w[..., None, :], z));",
        ),
    ]:
        sheet.expect(kind, np.asarray(wanted), statements, units=256)


def decompositions(sheet, type, *shape):
    """Singular vectors are not unique, so these multiply them again."""
    real = {"c64": "f32", "c128": "f64"}.get(type, type)
    a, av = sheet.random(type, *shape)
    (p, _, u), (q, r) = scipy.linalg.lu(av), np.linalg.qr(av, "complete")
    k = min(shape[-2:])
    eye = np.broadcast_to(np.eye(shape[-2]) + np.eye(shape[-1])[-1, -1], q.shape)
    for kind, wanted, statements in [
        (real, p, f"($, l, u) = lu({a});"),
        (type, av, f"(p, l, u) = lu({a}); $ = p @ l @ u;"),
        (type, u, "$ = u;"),
        (type, q[..., :k], f"($, r) = qr({a});"),
        (type, r[..., :k, :], f'$ = qr({a}, mode="r");'),
        (type, av, f'(q, r) = qr({a}, mode="complete"); $ = q @ r;'),
        (real, np.linalg.svdvals(av), f"$ = svd({a}, compute_uv=false);"),
        (type, av, f"(u, s, h) = svd({a}, full_matrices=false); $ = u * s[..., None, :] @ h;"),
        (
            type,
            eye,
            f"(u, s, h) = svd({a}); $ = times_adjoint(u, u) + times_adjoint(h, h)[..., -1:, -1:];",
        ),
    ]:
        sheet.expect(kind, wanted, statements, units=256)


def linalg():
    sheet = Sheet()
    sheet.lines += [
        'def times_adjoint(out y, in a, in b) { y = einsum("...ik,...jk", a, conj(b)); }',
        "def below(out y, in a) { y = where(arange(7)[:, None] > arange(7), a, 0); }",
        "scalar i32 n in 0..9 = 5;",
    ]
    solvers(sheet, "f32", 3)
    solvers(sheet, "c128")
    decompositions(sheet, "c64", 2, 4, 6)
    decompositions(sheet, "f64", 6, 4)
    (a, av), (b, bv) = (
        sheet.given("c128", sheet.random("c128", 8, 8)[1] + 8 * np.eye(8)),
        sheet.random("i32", 8, 3),
    )
    for trans, lower, unit in [(0, False, False), (1, True, True), (2, False, False)]:
        wanted = scipy.linalg.solve_triangular(av, bv, trans, lower, unit)
        flags = f"trans={trans}, lower={lower:d}, unit_diagonal={unit:d}"
        sheet.expect("c128", wanted, f"$ = solve_triangular({a}, {b}, {flags});", units=256)
    wanted = np.linalg.solve(av, np.linalg.solve(av, bv[:, 0]))
    sheet.expect(
        "c128", wanted, f"$ = c128({b}[:, 0]); repeat 2 {{ $ = solve({a}, $); }}", units=256
    )
    wanted = np.pad(np.linalg.solve(av[:5, :5], bv[:5, 0]) * np.linalg.svdvals(av[:5]), (0, 3))
    statement = f"$ = 0; $[:n] = solve({a}[:n, :n], {b}[:n, 0]) * svdvals({a}[:n]);"
    sheet.expect("c128", wanted, statement, units=256)
    sheet.expect("c128", np.array(1), f"$ = det({a}[:0, :0]) + sum(inv({a}[:0, :0]));")
    return sheet


def real_transforms(sheet, type, real):
    (x, xv), (z, zv) = sheet.random(real, 3, 16, 35), sheet.random(type, 3, 9, 18)
    for flags in [{}, {"axis": 1}, {"axis": 0, "n": 8}, {"n": 1}, {"n": 13}]:
        named = "".join(f", {name}={value}" for name, value in flags.items())
        sheet.expect(type, np.fft.rfft(xv, **flags), f"$ = rfft({x}{named});")
        sheet.expect(real, np.fft.irfft(zv, **flags), f"$ = irfft({z}{named});")
    sheet.expect(real, xv[..., 1:], f"$ = irfft2(rfft2({x}[:, :, 1:]));")
    wanted = np.pad(xv[0, :, :20], [(0, 0), (0, 15)])
    sheet.expect(real, wanted, f"$ = 0; $[:, :n] = irfft(rfft({x}[0, :, :n]), n=n);")
    wanted = np.fft.irfft(np.fft.rfft(xv[0], n=20), n=8)
    sheet.expect(real, wanted, f"$ = irfft(rfft({x}[0], n=n), n=8);")
    r, rv = sheet.random(real, 2, 5003)
    sheet.expect(type, np.fft.rfft(rv), f"$ = rfft({r});")


def fft():
    sheet = Sheet("fft")
    sheet.lines.append("scalar bool back = true; scalar i32 n in 1..36 = 20;")
    for type, real in (("c64", "f32"), ("c128", "f64")):
        real_transforms(sheet, type, real)
        x, xv = sheet.random(type, 3, 16, 35)
        for axis in range(3):
            sheet.expect(type, np.fft.fft(xv, axis=axis), f"$ = fft({x}, axis={axis});")
        sheet.expect(type, np.fft.ifft(xv, axis=1), f"$ = ifft({x}, axis=-2);")
        sheet.expect(type, np.fft.fft2(xv), f"$ = fft2({x});")
        sheet.expect(type, xv, f"$ = {x}; $ = fft2($); $ = ifft2($);")
        sheet.expect(type, np.fft.fft(xv[1, 1:, 1:]), f"$ = fft({x}[1, 1:, 1:]);")
        sheet.expect(type, np.fft.fft(xv[0, 1]), f"$ = fft({x}[0, 1]);")
        sheet.expect(type, xv[1, 2:3, :4], f"$ = fft({x}[1, 2:3, :4], axis=0);")
        sheet.expect(type, 35 * np.fft.ifft(xv), f"$ = dft({x}, inverse=back);")
        for shape in [(1,), (1031,), (2, 4096), (4096, 4), (16384,), (2, 1 << 17)]:
            r, rv = sheet.random(real, *shape)
            axis = int(np.argmax(shape))
            sheet.expect(type, np.fft.fft(rv, axis=axis), f"$ = fft({r}, axis={axis});")
            # In place or not, it has the same bits.
            z = sheet.random(type, *shape)[0]
            both = f"t = {z}; t += t; t = fft(t, axis={axis}); $ = t - 2 * fft({z}, axis={axis});"
            sheet.expect(type, np.zeros(shape), both)
    return sheet


def sparse():
    sheet = Sheet("sparse")
    for type in FULL_TYPES:
        for rows, columns, density in [(50, 40, 0.05), (301, 900, 0.2)]:
            dense = sheet.random(type, rows, columns)[1]
            matrix = scipy.sparse.csr_array(dense * (sheet.numbers.random(dense.shape) < density))
            parts = [("i32", matrix.indptr), ("i32", matrix.indices), (type, matrix.data)]
            names = ", ".join(sheet.given(*part)[0] for part in parts)
            x, xv = sheet.random(type, columns, 6)
            v, vv = sheet.random(type, columns)
            sheet.expect(type, matrix @ vv, f"$ = spmv({names}, {v});")
            sheet.expect(type, matrix @ xv[:, 1:], f"$ = spmm({names}, {x}[:, 1:]);")
            wide, wv = sheet.random(type, columns, 65)
            sheet.expect(type, matrix @ wv[:, :8], f"$ = spmm({names}, {wide}[:, :8]);")
            wanted = np.pad(matrix @ wv[:, 4:12], [(0, 0), (0, 57)])
            sheet.expect(type, wanted, f"$ = 0; $[:, :8] = spmm({names}, {wide}[:, 4:12]);")
            if type[0] == "f":
                sheet.expect(type, matrix @ vv, f"$ = spmv_even({names}, {v});")
    return sheet


def normalised(x, gain=1, shift=0):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * gain + shift


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def attended(q, k, v, heads, first):
    q, k, v = (x.reshape(len(x), heads, -1).swapaxes(0, 1) for x in (q, k, v))
    scores = q @ k.swapaxes(1, 2) / np.sqrt(q.shape[2])
    scores = np.where(np.tri(q.shape[1], k.shape[1], first, dtype=bool), scores, -np.inf)
    return (scipy.special.softmax(scores, -1) @ v).swapaxes(0, 1).reshape(q.shape[1], -1)


def nn():
    sheet = Sheet("nn")
    for type in ("f32", "f16", "bf16", "f64"):
        (x, xv), (g, gv) = sheet.random(type, 5, 300), sheet.random(type, 2, 300)
        sheet.expect(type, scipy.special.softmax(xv, -1), f"$ = softmax({x});")
        sheet.expect(type, scipy.special.softmax(xv[:, 1:], 0), f"$ = softmax({x}[:, 1:], axis=0);")
        sheet.expect(type, normalised(xv), f"$ = layer_norm({x});")
        sheet.expect(type, normalised(xv, *gv), f"$ = layer_norm({x}, {g}[0], {g}[1]);")
        sheet.expect(type, gelu(xv), f"$ = gelu({x});")
    for type in ("f32", "f16", "bf16"):
        for m, n, heads, size, first in [(3, 700, 2, 64, 500), (5, 9, 3, 5, 4), (2, 90, 1, 256, 0)]:
            width = heads * size
            (q, qv), (c, cv) = sheet.random(type, m, width), sheet.random(type, n, 2 * width)
            call = f"$ = attention({q}, {c}[:, :{width}], {c}[:, {width}:], {heads}"
            arguments = qv, cv[:, :width], cv[:, width:], heads
            sheet.expect(type, attended(*arguments, first), f"{call}, first={first});")
            sheet.expect(type, attended(*arguments, n - m), f"{call});")
            sheet.expect(type, attended(*arguments, n), f"{call}, causal=false);")
        for k, n in [(3, 5), (701, 1031), (3208, 71), (768, 2055)]:
            (x, xv), (w, wv) = sheet.random(type, 3, k), sheet.random(type, n, k)
            b, bv = sheet.random(type, 2, n)
            sheet.expect(type, wv @ xv[0], f"$ = dense({x}[0], {w});")
            sheet.expect(type, wv[:, 1:] @ xv[0, 1:], f"$ = dense({x}[0, 1:], {w}[:, 1:]);")
            sheet.expect(type, wv @ normalised(*xv[:2]), f"$ = dense({x}[0], {w}, gain={x}[1]);")
            wanted = gelu(wv @ normalised(*xv) + bv[0]) + bv[1]
            call = f"dense({x}[0], {w}, {b}[0], {b}[1], {x}[1], {x}[2], gelu=true)"
            sheet.expect(type, wanted, f"$ = {call};")
    return sheet


if __name__ == "__main__":
    gkc, backend, library = sys.argv[1:]
    globals()[library]().check([gkc], backend)
