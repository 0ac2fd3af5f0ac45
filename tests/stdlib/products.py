"""Which products go to a library, and that they agree with NumPy. Usage: products.py GKC BACKEND"""

import os
import sys
from pathlib import Path

import numpy as np
from sheet import Sheet, schedule

GKC, BACKEND = sys.argv[1:3]
SEEDS = range(int(sys.argv[3]) if len(sys.argv) > 3 else 1)


def op_names(text, *flags):
    Path("g.gk").write_text(text)
    return [op["name"] for op in schedule([GKC], BACKEND, *flags)]


def calls(text, *flags):
    """Only a library's functions have a type in their names."""
    return [name.split("<")[0] for name in op_names(text, *flags) if "<" in name]


def einsum(sheet, letters, lengths, types, callee=None):
    shapes = [[lengths[c] for c in part] for part in letters.split("->")[0].split(",")]
    names, values = zip(
        *(sheet.random(t, *s) for t, s in zip(types, shapes, strict=True)), strict=True
    )
    wanted = np.einsum(letters, *values, optimize=True)
    statement = f'$ = einsum("{letters}", {", ".join(names)});'
    sheet.expect(types[-1], np.asarray(wanted), statement, callee, units=64)


def without_an_import():
    sheet = Sheet()
    sheet.lines.append('library blas { host "none.c"; } param BLAS_WORKSPACE = "mine";')
    sheet.lines.append("def matmul(out y, in x) { y = -x; } scalar i32 n in 0..49 = 45;")
    lengths = dict(a=2, b=3, u=1, i=40, j=48, k=36, l=44)
    for letters, types, callee in [
        ("ik,kj->ij", ["c64"] * 2, "matmul"),
        ("bik,kj->bij", ["bf16"] * 2, "matmul"),
        ("ubik,ukbj->uibj", ["f32"] * 2, "matmul_batched"),
        ("aibk,ajbk->abij", ["f64"] * 2, "matmul_batched"),
        ("kai,jak->ji", ["i32", "f64"], "matmul"),
        ("iik,kjb->ij", ["f16", "f32"], "matmul"),
        ("ik,kj,jl->il", ["f32"] * 3, "matmul"),
        ("ik,kj,jl,l->i", ["f16"] * 4, None),
        ("ik,kj,ji->", ["i32"] * 3, None),
    ]:
        einsum(sheet, letters, lengths, types, callee)
    (x, xv), (w, wv) = sheet.random("f32", 2, 48, 48), sheet.random("f32", 48, 48)
    sheet.expect("f32", np.tanh(xv @ wv / 9) @ wv, f"$ = tanh({x} @ {w} / 9) @ {w};", "matmul")
    sheet.expect("f32", -xv @ wv, f"$ = {x}; $ = matmul($) @ {w};", "matmul")
    sheet.expect("f32", xv @ wv, f'$ = einsum("...ij,...jk", {x}, {w});', "matmul")
    sheet.expect("f32", xv.sum(0).T, f'$ = einsum("i...j->j...", {x});')
    wanted = np.zeros((2, 48, 48))
    wanted[:, :45] = xv[:, :45, :45] @ wv[:45]
    sheet.expect("f32", wanted, f"$ = 0; $[:, :n] = {x}[:, :n, :n] @ {w}[:n];", "matmul")
    sheet.expect("f32", wanted, f"t = {x}[:, :n, :n] @ {w}[:n]; $ = 0; $[:, :n] = t;", "matmul")
    h, hv = sheet.given("bf16", wv)
    np.save("w.npy", wv)
    sheet.lines.append('const bf16 rounded[48, 48] = bf16(file("w.npy"));')
    sheet.expect("f32", xv @ hv, f"$ = {x} @ {h};", "matmul")
    sheet.expect("f32", xv @ hv[1:].T, f"$ = {x} @ transpose(rounded[1:]);", "matmul")
    big, bv = sheet.random("f64", 400, 400)
    wanted = np.zeros((400, 400))
    for i in (100, 200, 300):
        wanted[i:, i:] += bv[i:, :i] @ bv[:i, i:]
    update = f"$[i:, i:] += {big}[i:, :i] @ {big}[:i, i:];"
    sheet.expect("f64", wanted, f"$ = 0; repeat k in 0..4 {{ let i = 100 * k; {update} }}")
    sheet.check([GKC], BACKEND)


def at_random(seed):
    """With the import, even small products go to the library."""
    sheet, choose = Sheet("blas"), np.random.default_rng(seed)
    sheet.lines.append("scalar i32 n in 0..6 = 3;")
    for _ in range(12):
        lengths = {c: int(choose.choice([1, 2, 3, 5])) for c in "abcde"}
        count = choose.choice([2, 2, 3, 4])
        parts = [
            "".join(choose.permutation(list(lengths))[: choose.integers(1, 5)])
            for _ in range(count)
        ]
        used = sorted(set("".join(parts)))
        output = "".join(choose.permutation(used)[: choose.integers(len(used) + 1)])
        letters, varying = f"{','.join(parts)}->{output}", [c for c in used if lengths[c] == 5][:1]
        texts, values = [], []
        for part in parts:
            order = choose.permutation(len(part))
            name, value = sheet.random("f64", *(lengths[part[k]] for k in order))
            cuts = ", ".join(":n" if part[k] in varying else ":" for k in order)
            value = value[tuple(slice(3 if part[k] in varying else None) for k in order)]
            texts.append(f"transpose({name}[{cuts}], {np.argsort(order).tolist()})")
            values.append(value.transpose(np.argsort(order)))
        wanted = np.zeros([lengths[c] for c in output])
        wanted[tuple(slice(3 if c in varying else None) for c in output)] = np.einsum(
            letters, *values
        )
        target = "$" + (
            f"[{', '.join(':n' if c in varying else ':' for c in output)}]" if output else ""
        )
        start = "$ = 0; " if set(varying) & set(output) else ""
        sheet.expect(
            "f64", wanted, f'{start}{target} = einsum("{letters}", {", ".join(texts)});', units=512
        )
    sheet.check([GKC], BACKEND)


def choices():
    square = "input f32 a[64, 64]; output f32 y[64, 64]; y = a @ a;"
    assert op_names(square) == ["matmul<f32>"]
    assert not calls(square, "--no-blas")
    assert calls(square, "--memory-limit=64MiB")
    assert bool(calls(square, "--memory-limit=1MiB")) == (BACKEND == "host")
    assert not calls(square.replace("64", "8"))
    assert not calls("input f32 a[999, 999]; output f32 y[999]; y = a @ a[0];")
    attention = (
        "input f32 a[2, 12, 128, 128]; input f32 v[2, 128, 12, 32]; output f32 y[2, 128, 12, 32];"
        'y = einsum("bhij,bjhd->bihd", a, v);'
    )
    assert calls(attention) == calls('import "std/blas.gk";' + attention) == ["matmul_batched"]
    mixed = "input f32 x[{0}, 256]; {1}; output f32 y[{0}, 256]; y = x @ w;"
    one_row = mixed.format(1, 'import "std/blas.gk"; input bf16 w[256, 256]')
    assert len(op_names(one_row)) <= 2 and not calls(one_row)
    assert op_names(mixed.format(64, "const bf16 w[256, 256] = 1")) == ["matmul<f32>"]
    os.environ["PKG_CONFIG"] = "false"
    assert bool(calls(square)) == (BACKEND == "cuda")


without_an_import()
for seed in SEEDS:
    at_random(seed)
choices()
