#!/usr/bin/env python3
"""Check each function and cast over the whole range of its types.

A function is compared with NumPy's in long double, which neither overflows nor rounds to speak of.
Its infinities and NaNs are compared with NumPy's in the type itself. A cast must give the nearest
value, which is worked out in fractions. A number must give the same bits wherever it is in a loop.
"""

import itertools
import math
import sys
import tempfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import values
from agree import Disagreement, are_identical, call, insist, make_parser
from values import EPSILONS, TYPES, from_bytes, to_bytes

COMPLEX_FUNCTIONS = ["sqrt", "exp", "log", "sin", "cos", "abs", "angle"]
EXACT = ["floor", "ceil", "trunc", "rint", "sign", "sqrt", "abs", "%", "floor_divide", "copysign"]
# The bits of the significand, and the least and the greatest exponent.
FORMATS = {"f16": (11, -14, 15), "bf16": (8, -126, 127), "f32": (24, -126, 127)}
# Units in the last place. CUDA's functions may be off by 4, and a complex one calls several.
UNITS, COMPLEX_UNITS = 6, 16


class Sheet:
    """A graph, its inputs, and a judge for each output."""

    def __init__(self):
        self.lines, self.inputs, self.outputs, self.repeats = [], {}, {}, []

    def input(self, array, type):
        name = f"x{len(self.inputs)}"
        self.lines.append(f"input {type} {name}[{len(array)}];")
        self.inputs[name] = to_bytes(array, type)
        return name

    def output(self, title, texts, type, wanted, slack=None):
        """There is one text for the whole, or one for each element."""
        name = f"y{len(self.outputs)}"
        self.lines.append(f"output {type} {name}[{len(wanted)}];")
        targets = [name] if len(texts) == 1 else [f"{name}[{i}]" for i in range(len(texts))]
        self.lines += [f"{target} = {text};" for target, text in zip(targets, texts, strict=True)]
        self.outputs[name] = title, type, wanted, slack
        return name

    def repeat(self, name, original):
        """The output must have the bits of another, over and over."""
        self.repeats.append((name, original))

    def check(self, options, folder):
        (folder / "g.gk").write_text("\n".join(self.lines))
        for name, data in self.inputs.items():
            (folder / f"{name}.bin").write_bytes(data)
        call(folder, options.gkc, "g.gk", f"--target={options.backend}", f"--arch={options.arch}")
        if options.compile_only:
            return []
        files = [f"--in={name}={name}.bin" for name in self.inputs]
        files += [f"--out={name}={name}.out" for name in self.outputs]
        call(folder, options.gkc, "run", "g.gkp", f"--backend={options.backend}", *files)
        faults, results = [], {}
        for name, (title, type, wanted, slack) in self.outputs.items():
            got = from_bytes((folder / f"{name}.out").read_bytes(), type, wanted.shape)
            results[name] = got
            is_right = are_identical(got, wanted) if slack is None else is_near(got, wanted, slack)
            try:
                insist(is_right, title, got, wanted, "the reference")
            except Disagreement as error:
                faults.append(f"{error} ({np.sum(~is_right)} in all)")
        for name, original in self.repeats:
            if not np.all(
                are_identical(results[name], np.resize(results[original], len(results[name])))
            ):
                faults.append(f"{self.outputs[name][0]}differs from {self.outputs[original][0]}")
        return faults


def is_near(got, wanted, slack):
    def holds(part):
        a, b = part(got), part(wanted)
        rounded = b.astype(a.dtype)
        return (a == rounded) | (np.abs(a - b) <= part(slack)) | (np.isnan(a) & np.isnan(b))

    return holds(np.real) & holds(np.imag) if np.iscomplexobj(got) else holds(np.real)


def slack_of(wanted, type, units, by_parts=True):
    info = np.finfo(TYPES[type])

    def slack(part):
        size = np.abs(part if by_parts else wanted)
        return np.nan_to_num(units * EPSILONS[type] * np.maximum(size, info.tiny), posinf=0)

    return slack(wanted.real) + 1j * slack(wanted.imag)


def landmarks(type):
    info = np.finfo(TYPES[type])
    edge, root = np.log(info.max), np.sqrt(info.max)
    sizes = [0, info.smallest_subnormal, 3 * info.smallest_subnormal, info.tiny / 3, info.tiny]
    sizes += [1 / root, 1e-9, 1e-4, 0.3, 0.5, 0.6, 0.5**0.5, 0.8, 1 - info.epsneg, 1, 1 + info.eps]
    sizes += [np.pi / 2, 2.5, np.pi, 10, edge - 1, edge + 0.2, edge + 0.9, 1.9 * edge, 1e6]
    sizes += [1 / info.eps - 0.5, 2 * root, info.max / 5, info.max / 1.5, info.max]
    return np.array([sign * size for size in sizes for sign in (1.0, -1.0)], info.dtype)


def with_specials(numbers):
    return np.concatenate([numbers, np.array([np.inf, -np.inf, np.nan], numbers.dtype)])


def pairs(numbers):
    return [grid.ravel() for grid in np.meshgrid(numbers, numbers)]


def joined(re, im):
    z = re.astype(np.result_type(re, np.complex64))
    z.imag = im
    return z


def widened(array):
    return array.astype(np.result_type(array, np.longdouble))


def spell(name, operands):
    return f"{name}({', '.join(operands)})" if name[0].isalpha() else f" {name} ".join(operands)


def add_real_functions(sheet, type):
    numbers = with_specials(landmarks(type))
    unary = [*values.TRANSCENDENTAL, *EXACT[:7]]
    binary = ["/", "**", "arctan2", "hypot", *EXACT[7:9]]
    for arrays, names in (([numbers], unary), (pairs(numbers), binary)):
        inputs = [sheet.input(array, type) for array in arrays]
        some = slice(None, None, len(arrays[0]) // len(numbers) + len(arrays) - 1)
        constants = [[f"{type}({float(x)!r})" for x in array[some]] for array in arrays]
        for name in names:
            function = values.FUNCTIONS[name]
            is_exact = name in EXACT or name == "/"
            wanted = function(*(arrays if is_exact else map(widened, arrays)))
            slack = None if is_exact else slack_of(wanted, type, UNITS)
            sheet.output(f"{name} of {type} ", [spell(name, inputs)], type, wanted, slack)
            folded = [spell(name, row) for row in zip(*constants, strict=True)]
            slack = None if is_exact else slack[some]
            sheet.output(f"{name} of {type} constants ", folded, type, wanted[some], slack)


def add_long_loops(sheet, type):
    """Each of a prime count of numbers comes in every lane of a vector, and some in the tail."""
    count, length = 1021, 16 * 1024 + 63
    rng, is_complex = np.random.default_rng(0), type[0] == "c"
    part = {"c64": "f32", "c128": "f64"}.get(type, type)

    def draw():
        numbers = rng.uniform(-1, 1, count) * rng.choice([1e-3, 1, 1, 4, 30], count)
        if not is_complex:
            marks = with_specials(landmarks(part))
            numbers[rng.choice(count, len(marks), replace=False)] = marks
        return numbers.astype(TYPES[part])

    a, b = (joined(draw(), draw()) if is_complex else draw() for _ in range(2))
    unary = COMPLEX_FUNCTIONS[:5] if is_complex else values.TRANSCENDENTAL
    binary = ["*", "/"] if is_complex else ["**", "arctan2", "hypot", "%"]
    inputs = {n: [sheet.input(np.resize(x, n), type) for x in (a, b)] for n in (count, length, 3)}
    for name in [*unary, *binary]:
        arity = 1 + (name in binary)
        wanted = values.FUNCTIONS[name](*(x if name == "%" else widened(x) for x in (a, b)[:arity]))
        units = COMPLEX_UNITS if is_complex else UNITS
        slack = slack_of(wanted, type, 0 if name == "%" else units, not is_complex)
        short, *others = (
            sheet.output(
                f"{name} of {n} {type} ",
                [spell(name, names[:arity])],
                type,
                np.resize(wanted, n),
                np.resize(slack, n),
            )
            for n, names in inputs.items()
        )
        for other in others:
            sheet.repeat(other, short)


def add_special_cases(sheet, type):
    def add(text, numbers, wanted):
        name = sheet.input(np.resize(np.array(numbers, float), 8192).astype(TYPES[type]), type)
        sheet.output(
            f"{text} of {type} ",
            [text.replace("X", name)],
            type,
            np.resize(wanted, 8192).astype(TYPES[type]),
        )

    whole, powers = np.arange(-200.0, 200.0), np.arange(11.0 if type == "f32" else 23.0)
    add("cbrt(X)", whole**3, whole)
    add("log10(X)", [10 ** int(n) for n in powers], powers)
    bases = with_specials(landmarks(type))
    for exponent in (3, 4, 1.5, -0.5, -1, -1.5):
        wanted = np.power(widened(bases), np.full(len(bases), exponent, np.longdouble))
        text = f"{sheet.input(bases, type)} ** {exponent}"
        sheet.output(f"** {exponent} of {type} ", [text], type, wanted, slack_of(wanted, type, 2))
    # Products that are subtracted and added by turns tempt GCC to fuse them.
    a, b, c = np.random.default_rng(0).normal(size=(3, 8192)).astype(TYPES[type])
    x, y, z = (f"reshape({sheet.input(part, type)}, [4096, 2])" for part in (a, b, c))
    text = f"reshape(where(arange(2) == 0, {x} * {y} - {z}, {x} * {y} + {z}), [8192])"
    sheet.output(
        f"products of {type} ", [text], type, np.where(np.arange(8192) % 2, a * b + c, a * b - c)
    )


def add_complex_functions(sheet, type):
    part = {"c64": "f32", "c128": "f64"}[type]
    z = joined(*pairs(with_specials(landmarks(part))))
    name_of_z = sheet.input(z, type)
    for name in COMPLEX_FUNCTIONS:
        wanted = getattr(np, name)(widened(z))
        own = type if np.iscomplexobj(wanted) else part
        if name in ("sqrt", "sin"):  # C leaves the sign of an infinity beside a NaN open
            wanted = np.where(
                np.isnan(wanted.real), joined(wanted.real, np.copysign(wanted.imag, z.imag)), wanted
            )
        sheet.output(
            f"{name} of {type} ",
            [f"{name}({name_of_z})"],
            own,
            wanted,
            slack_of(wanted, own, COMPLEX_UNITS),
        )

    a, b = np.random.default_rng(0).choice(z[np.isfinite(z) & (z != 0)], (2, 20000))
    wanted = widened(a) / widened(b)
    fits = np.abs(wanted) < np.finfo(TYPES[type]).max
    text = spell("/", [sheet.input(a[fits], type), sheet.input(b[fits], type)])
    sheet.output(
        f"/ of {type} ",
        [text],
        type,
        wanted[fits],
        slack_of(wanted[fits], type, COMPLEX_UNITS, False),
    )

    for exponent in (-3, -2, -1, 3, 7, 1.5, -0.25):
        wanted = widened(a) ** np.longdouble(exponent)
        fits = np.abs(wanted) < np.finfo(TYPES[type]).max / 4
        # exp multiplies the error of its argument, here as in NumPy.
        units = COMPLEX_UNITS + (type == "c128") * 3 * np.abs(np.log(np.abs(wanted[fits])))
        slack = slack_of(wanted[fits], type, units, False)
        text = f"{sheet.input(a[fits], type)} ** {exponent}"
        sheet.output(f"** {exponent} of {type} ", [text], type, wanted[fits], slack)

    whole = joined(*pairs(np.arange(-4, 5).astype(TYPES[part])))
    for exponent in range(9):
        text = f"{sheet.input(whole, type)} ** {exponent}"
        sheet.output(f"** {exponent} of whole {type} ", [text], type, whole**exponent, 0 * whole)


def nearest(number, type):
    bits, least, most = FORMATS[type]
    exponent = max(math.frexp(number)[1] - 1, least)
    exponent -= exponent > least and abs(Fraction(number)) < Fraction(2) ** exponent
    unit = Fraction(2) ** (exponent - bits + 1)
    size = round(abs(Fraction(number)) / unit) * unit
    return math.copysign(math.inf if size >= 2 ** (most + 1) else size, number)


def near_ties(source, type):
    """The midpoints between neighbours of `type`, and the values of `source` on each side."""
    bits, least, most = FORMATS[type]
    is_integer = values.class_of(source) == 1
    top = int(source[1:]) - (source[0] == "i")
    exponents = (
        [min(most, top - 1), bits + 1, top - 2] if is_integer else [least - 3, least, 0, most]
    )
    found = []
    for exponent, odd in itertools.product(exponents, (1, 3, 2**bits - 1)):
        tie = Fraction(2) ** exponent + odd * Fraction(2) ** (max(exponent, least) - bits)
        if is_integer:
            found += [int(tie) + step for step in (-1, 0, 1) if tie + step < 2**top]
        elif tie < 2 * Fraction(2) ** exponent:
            middle = TYPES[source](tie)
            found += [np.nextafter(middle, -np.inf), middle, np.nextafter(middle, np.inf)]
    return np.array(found + [-x for x in found if source[0] != "u"], TYPES[source])


def add_casts(sheet, source, type):
    numbers = near_ties(source, type)
    wanted = np.array([nearest(x.item(), type) for x in numbers], np.float32)
    title, name = f"{source} to {type} ", sheet.input(numbers, source)
    sheet.output(title, [f"{type}({name})"], "f32", wanted)
    sheet.output(f"{title}by storing ", [f"+{name}"], type, wanted)
    usable = np.isfinite(wanted) & (numbers < 2**63)
    literals, wanted = [repr(x.item()) for x in numbers[usable]], wanted[usable]
    scalars = [f"{name}_{i}" for i in range(len(literals))]
    sheet.lines += [f"scalar {source} {s} = {x};" for s, x in zip(scalars, literals, strict=True)]
    sheet.lines.append(f"const {type} {name}_all[{len(literals)}] = [{', '.join(literals)}];")
    sheet.output(f"{title}in a const ", [f"{name}_all"], type, wanted)
    for kind, texts in (("literals", literals), ("scalars", scalars)):
        sheet.output(f"{title}filling with {kind} ", texts, type, wanted)
        sheet.output(f"{title}casting {kind} ", [f"{type}({x})" for x in texts], "f32", wanted)


def add_sums(sheet, type):
    """The sum is just above a tie, by less than f32 holds."""
    bits = FORMATS[type][0]
    terms = np.array([2.0**bits, 1, 2.0**-20], np.float32)
    text = f"sum({sheet.input(terms, type)})"
    sheet.output(f"sum of {type} ", [text], type, np.array([2.0**bits + 2], np.float32))


def main():
    options, sheet = make_parser(__doc__).parse_args(), Sheet()
    with np.errstate(all="ignore"), tempfile.TemporaryDirectory() as scratch:
        for type in ("f32", "f64"):
            add_real_functions(sheet, type)
            add_special_cases(sheet, type)
        for type in ("f32", "f64", "c64", "c128"):
            add_long_loops(sheet, type)
        for type in ("c64", "c128"):
            add_complex_functions(sheet, type)
        for source, type in itertools.product(("f64", "i64", "u64", "i32"), FORMATS):
            add_casts(sheet, source, type)
        for type in values.HALVES:
            add_casts(sheet, "f32", type)
            add_sums(sheet, type)
        faults = sheet.check(options, Path(scratch))
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
