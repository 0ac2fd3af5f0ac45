"""Tensor files as NumPy and safetensors themselves write and read them."""

import gzip
import io
import json
import pickle
import struct
import unittest
import zipfile
from fractions import Fraction
from pathlib import Path
from unittest import mock

import numpy as np
from safetensors.numpy import load_file, save_file
from scratch import ScratchTest

TYPES = {
    "bool": "b1",
    **{f"{kind}{8 * size}": f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": f"f{size}" for size in (2, 4, 8)},
    "c64": "c8",
    "c128": "c16",
}
X = np.arange(6, dtype=np.float32).reshape(2, 3)
INDEX = "model.safetensors.index.json"


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def edges(dtype):
    """The values at which a conversion from this type may go wrong."""
    if dtype.kind == "b":
        return np.array([False, True])
    powers = [
        s * 2**p + d for p in (0, 7, 8, 15, 16, 31, 32, 63, 64) for s in (1, -1) for d in (-1, 0)
    ]
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = [*powers, 2049, 2051, 65519, 65520, 2**24 + 1, 2**60 + 2**36 + 1]
        return np.array([v for v in values if limits.min <= v <= limits.max], dtype)
    values = [*powers, -0.0, 0.1, 1e-8, 1e-60, 65519.99, 65520, 1 + 2**-11 + 2**-40, 1e300]
    values += [2.0**128 - 2.0**103, 2.0**128 - 2.0**103 - 2.0**80, np.inf, -np.inf, np.nan]
    with np.errstate(over="ignore"):
        reals = np.array(values, float).astype(dtype)
    if dtype.kind == "c":
        reals.imag = np.roll(reals.real, 3)
    return reals


def convert(array, dtype):
    """NumPy's result, and whether each value fits."""
    with np.errstate(over="ignore"):
        result = array.astype(dtype)
    if dtype.kind in "biu":
        return result, np.array([int(a) == int(b) for a, b in zip(array, result, strict=True)])
    parts = [np.isfinite(part(array)) == np.isfinite(part(result)) for part in (np.real, np.imag)]
    return result, parts[0] & parts[1]


class TensorTest(ScratchTest):
    def copier(self, kind="f32", shape="2, 3"):
        Path("g.gk").write_text(f"input {kind} x[{shape}]; output {kind} y[{shape}]; y = x;")
        self.succeeds("gkc g.gk --target host")

    def constant(self, value, kind="f32", shape="2, 3"):
        Path("c.gk").write_text(
            f"const {kind} x[{shape}] = {value}; output {kind} y[like x]; y = x;"
        )

    def assert_gives(self, command, wanted):
        self.succeeds(f"{command} --backend host --out y=y.npy")
        np.testing.assert_array_equal(np.load("y.npy"), wanted, strict=True)

    def assert_read(self, path, key, wanted, external=True):
        self.assert_gives(f"gkc run g.gkp --in 'x={path}{':' + key if key else ''}'", wanted)
        for way in ["file", "external"][: 1 + external]:
            self.constant(f'{way}("{path}"' + (f', "{key}")' if key else ")"))
            self.assert_gives("gkc run c.gk", wanted)


class Conversions(TensorTest):
    def test_each_pair_of_types(self):
        for name, code in TYPES.items():
            to = np.dtype(code)
            given, wanted, refused = {}, {}, []
            for source in map(np.dtype, TYPES.values()):
                array = edges(source)
                if not (np.can_cast(source, to, "same_kind") or source.kind + to.kind == "iu"):
                    refused.append((array, "would lose part of each value"))
                    continue
                result, fits = convert(array, to)
                given[source.name] = array[fits].astype(source.newbyteorder(">"))
                given[f"{source.name}_little"] = array[fits]
                wanted[source.name] = wanted[f"{source.name}_little"] = result[fits]
                refused += [
                    (array[i : i + 1], "at [0], which does not") for i in np.where(~fits)[0]
                ]
            np.savez("in.npz", **given)
            Path("g.gk").write_text(
                "".join(f"state {name} {k}[{len(a)}];" for k, a in given.items())
            )
            options = " ".join(f"--in {key}=in.npz --out {key}=out.npz" for key in given)
            self.succeeds(f"gkc run g.gk --backend host {options}")
            with np.load("out.npz") as found:
                for key, array in wanted.items():
                    self.assertEqual(repr(found[key].tolist()), repr(array.tolist()), (key, name))
            np.savez("in.npz", **{f"x{i}": array for i, (array, _) in enumerate(refused)})
            for start in range(0, len(refused), 40):
                some = list(enumerate(refused))[start : start + 40]
                Path("g.gk").write_text(
                    "\n".join(f'const {name} x{i}[...] = file("in.npz");' for i, _ in some)
                )
                errors = self.refuses("gkc g.gk", "error").stderr.decode().split("error:")[1:]
                for error, (_, (_, message)) in zip(errors, some, strict=True):
                    self.assertIn(message, error)

    def test_bf16_is_rounded_once(self):
        # Each is just past halfway, by less than a double or a float on the way would keep.
        for array in [np.array([2**62 + 2**54 + 1]), np.array([1 + 2**-8 + 2**-40])]:
            np.save("x.npy", array)
            self.copier("bf16", "1")
            bits = self.succeeds("gkc run g.gkp --in x=x.npy --out y=-")
            found = Fraction(struct.unpack("<f", b"\0\0" + bits)[0])
            self.assertEqual(found, 2 ** (int(array[0]).bit_length() - 1) * Fraction(129, 128))

    def test_a_misfit_is_named_by_the_files_own_index(self):
        array = np.zeros((2, 3), np.int64)
        array[1, 2] = 2**31
        self.copier("i32")
        for stored in [array, np.asfortranarray(array)]:
            np.save("x.npy", stored)
            message = "x.npy holds 2147483648 at [1, 2], which does not fit i32"
            self.refuses("gkc run g.gkp --in x=x.npy", message)
            self.constant('transpose(file("x.npy"))', "i32", "3, 2")
            self.refuses("gkc c.gk", message)

    def test_frames_are_converted(self):
        self.copier()
        frames = np.arange(12).reshape(2, 2, 3) / 7
        np.savez_compressed("x.npz", x=frames, one=frames[1])
        self.assert_gives("gkc run g.gkp --frames 2 --in x=x.npz", frames.astype("f4"))
        self.assert_gives("gkc run g.gkp --frames 2 --in x=x.npz:one", frames[[1, 1]].astype("f4"))

    def test_any_byte_but_zero_is_true(self):
        Path("x.bin").write_bytes(b"\0\2\xff")
        self.copier("bool", "3")
        self.assertEqual(self.succeeds("gkc run g.gkp --in x=x.bin --out y=-"), b"\0\1\1")
        self.constant('external("x.bin")', "bool", "3")
        self.refuses("gkc c.gk", "holds 2 at [1], which does not fit bool")


class Archives(TensorTest):
    def setUp(self):
        super().setUp()
        self.copier()

    def test_stored_and_compressed(self):
        for save in [np.savez, np.savez_compressed]:
            plain = save is np.savez
            save("a.npz", first=X[0], x=X, turned=np.asfortranarray(X + 1), **{"a/é:b": X + 2})
            self.assert_read("a.npz", None, X, plain)
            self.assert_read("a.npz", "turned", X + 1, external=False)
            self.assert_read("a.npz", "a/é:b", X + 2, plain)
            self.refuses("gkc run g.gkp --in x=a.npz:z", "it has 'a/é:b', 'first', 'turned', 'x'")
            save("a.npz", X)
            self.assert_read("a.npz", None, X, plain)
        self.constant('external("a.npz")')
        self.refuses("gkc c.gk", "is compressed, so it cannot be external")

    def test_zip64_and_long_arrays(self):
        array = np.random.default_rng(0).random(700_000, np.float32)
        self.copier("f32", "700000")
        for save in [np.savez, np.savez_compressed]:
            with mock.patch("zipfile.ZIP64_LIMIT", 100):
                save("a.npz", before=X, x=array)
            self.assertIn(b"PK\6\6", Path("a.npz").read_bytes())
            self.assert_gives("gkc run g.gkp --in x=a.npz", array)
            self.assert_gives("cat a.npz | gkc run g.gkp --in x=/dev/stdin", array)

    def test_damage(self):
        for save in [np.savez, np.savez_compressed]:
            save("a.npz", x=X)
            whole = Path("a.npz").read_bytes()
            for size in range(0, len(whole), 23):
                Path("a.npz").write_bytes(whole[:size])
                self.refuses("gkc run g.gkp --in x=a.npz", "cannot read a.npz")
            changed = bytearray(whole)
            changed[whole.index(b"PK\1\2") - 4] ^= 1
            Path("a.npz").write_bytes(changed)
            self.refuses("gkc run g.gkp --in x=a.npz", "the archive is damaged")

    def test_what_numpy_would_not_write(self):
        with zipfile.ZipFile("a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("x.npy", npy_bytes(X))
            archive.filelist[0].file_size = 1 << 50
        self.refuses("gkc run g.gkp --in x=a.npz", "as many bytes as it claims")
        with zipfile.ZipFile("a.npz", "w") as archive, self.assertWarns(UserWarning):
            archive.writestr("x.npy", npy_bytes(X))
            archive.writestr("x.npy", npy_bytes(X + 1))
        self.refuses("gkc run g.gkp --in x=a.npz", "two tensors named 'x'")
        np.savez("a.npz", x=np.array([{}]), z=X)
        self.refuses("gkc run g.gkp --in x=a.npz", "NumPy's type 'O'")
        self.assert_gives("gkc run g.gkp --in x=a.npz:z", X)

    def test_several_tensors_go_into_one_file(self):
        Path("m.gk").write_text(
            "output u8 a[3]; output f64 b[]; output i16 c[0, 2]; a[:] = 1; b = 2.5;"
        )
        wanted = {"a": np.ones(3, "u1"), "b": np.array(2.5), "c": np.zeros((0, 2), "i2")}
        for path, load in [("m.npz", np.load), ("m.safetensors", load_file)]:
            self.succeeds(f"gkc run m.gk --backend host --out={{a,b,c}}={path}")
            found = dict(load(path))
            self.assertEqual(found.keys(), wanted.keys())
            for key, array in wanted.items():
                np.testing.assert_array_equal(found[key], array, strict=True)
        np.savez("a.npz", x=X, other=X)
        self.refuses("gkc run g.gkp --in x=a.npz --out x=a.npz", "not overwritten")


class Shards(TensorTest):
    def setUp(self):
        super().setUp()
        self.copier()
        Path("m/sub").mkdir(parents=True)
        save_file({"x": X, "b": X + 1}, "m/one.safetensors")
        save_file({"c": X + 2}, "blob")
        Path("m/sub/two.safetensors").symlink_to("../../blob")
        self.index(x="one.safetensors", b="one.safetensors", c="sub/two.safetensors")

    def index(self, **shards):
        Path("m", INDEX).write_text(json.dumps({"metadata": {}, "weight_map": shards}, indent=2))

    def test_each_tensor_comes_from_its_shard(self):
        self.assert_read(f"m/{INDEX}", None, X)
        self.assert_read(f"m/{INDEX}", "c", X + 2)
        self.constant(f'external("{INDEX}", "c")')
        self.succeeds("gkc c.gk --target host --weights m --depfile c.d")
        self.assertIn("m/sub/two.safetensors:", Path("c.d").read_text().splitlines())
        self.assertIn(f"m/{INDEX}:", Path("c.d").read_text().splitlines())
        Path("m", INDEX).unlink()
        self.assert_gives("gkc run c.gkp --weights m", X + 2)

    def test_no_shard_is_overwritten(self):
        self.refuses(f"gkc run g.gkp --in x=m/{INDEX} --out x=blob", "not overwritten")
        self.refuses(f"gkc profile g.gkp --in x=m/{INDEX} -o blob", "not overwritten")
        self.constant(f'file("m/{INDEX}")')
        self.refuses("gkc c.gk -o blob", "not overwritten")

    def test_bad_indices(self):
        run = f"gkc run g.gkp --in x=m/{INDEX}"
        self.refuses(f"{run}:absent", "no tensor named 'absent'")
        self.refuses("gkc run g.gkp --in x=m/model.safetensors", f"name m/{INDEX} instead")
        for shard, message in [
            ("../blob", "not a file within its folder"),
            ("sub/../../blob", "not a file within its folder"),
            (str(Path("blob").resolve()), "not a file within its folder"),
            ("three.safetensors", "cannot read m/three.safetensors"),
            ("sub/two.safetensors", "two.safetensors has no tensor named 'x'"),
            (INDEX, "is no safetensors file"),
            (3, "no file's name"),
        ]:
            self.index(x=shard)
            self.refuses(run, message)
        for text, message in [("[[0, 1, 2], [3, 4, 5]]", "weight_map"), ("{", "malformed")]:
            Path("m", INDEX).write_text(text)
            self.refuses(run, message)
        with Path("m", INDEX).open("wb") as file:
            file.truncate(65 << 20)
        self.assertIn(b"over 64 MiB", self.call(run).stderr)


class Sizes(TensorTest):
    def test_a_shape_that_gives_no_sizes_is_explained(self):
        np.save("x.npy", np.zeros(6, np.float32))
        for shape, message in {
            "n, m": "'x' is declared f32[n, m]; use --set",
            "2 * n + 1": "no value of 'n' gives that",
            "n + 9": "'n' must be from 1 to 8",
        }.items():
            Path("g.gk").write_text(
                "scalar i32 n in 1..9; scalar i32 m in 1..9;"
                f"input f32 x[{shape}]; output f32 y[like x]; y = x;"
            )
            self.refuses("gkc run g.gk --backend host --in x=x.npy", message)


class OtherFormats(TensorTest):
    def test_a_misnamed_file_is_read_as_what_it_is(self):
        self.copier()
        np.save("x.npy", X)
        np.savez("x.npz", x=X)
        save_file({"x": X}, "x.safetensors")
        for real in ["x.npy", "x.npz", "x.safetensors"]:
            for name in ["w.bin", "w", "w.npy", "w.npz"]:
                Path(name).write_bytes(Path(real).read_bytes())
                self.assert_gives(f"gkc run g.gkp --in x={name}", X)
            self.refuses("gkc run g.gkp --in x=w --out x=w", "not overwritten")

    def test_none_passes_for_raw_bytes(self):
        with zipfile.ZipFile("torch", "w") as archive:
            archive.writestr("archive/data.pkl", pickle.dumps({}))
        pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 24\n"
        for name, contents, message in [
            ("x.bin", npy_bytes(X), "holds f32[2, 3]"),
            ("x.bin", npy_bytes(X)[:40], "ends inside its header"),
            ("x.bin", Path("torch").read_bytes(), "PyTorch"),
            ("x.bin", pickle.dumps([1.0], 4), "pickle"),
            ("x.bin", pointer, "Git LFS"),
            ("x.bin", b"\x89PNG\r\n\x1a\n" + bytes(8), "PNG"),
            ("x.dat", b"1.0 2.0\n3.0 4.0\n", "numbers as text"),
            ("x.npy.gz", gzip.compress(npy_bytes(X)), "gzip"),
            ("x.csv", b"a,b\n1,2\n", "text"),
            ("x.TXT", b"1 2\n", "text"),
            ("x.pt", bytes(8), "PyTorch"),
        ]:
            Path(name).write_bytes(contents + b" " * (len(contents) % 2 * (message != "pickle")))
            size = Path(name).stat().st_size
            kind, count = ("u8", size) if size % 2 else ("u16", size // 2)
            self.copier(kind, count)
            self.refuses(f"gkc run g.gkp --in x={name}", message)
            self.constant(f'file("{name}")', kind, count)
            self.refuses("gkc c.gk", message)
            if message not in ["holds f32[2, 3]", "Git LFS"]:
                raw = Path(name).rename("x.raw").read_bytes()
                self.assertEqual(self.succeeds("gkc run g.gkp --in x=x.raw --out y=-"), raw)

    def test_none_is_written_as_raw_bytes(self):
        self.copier()
        np.save("x.npy", X)
        for name in ["y.csv", "y.txt", "y.pt", "y.png", "y.npy.gz", INDEX]:
            self.refuses(f"gkc run g.gkp --in x=x.npy --out y={name}", "gkc does not write")


if __name__ == "__main__":
    unittest.main()
