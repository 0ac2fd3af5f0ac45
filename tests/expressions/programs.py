"""Draws a program of array expressions from a seed, and runs it in NumPy as it goes."""

import math
import random

import numpy as np
import values
from scalars import Numbers
from values import Unsuitable, Value, class_of, require

# The lengths that a program's shapes are made of. They reach each way to lay out a kernel.
FAMILIES = [
    (2, 3, 5),
    (1, 4, 8),
    (7, 33, 64),
    (4, 260, 1028),
    (3, 129, 1500),
    (2, 16, 40000),
    (2, 4, 300001),
    (2, 512, 1280),
]
MOST_ELEMENTS = 700000
USUAL_TYPES = ["f32", "f32", "f32", "f64", "f64", "i32", *values.TYPES]
REDUCTIONS = ["sum", "sum", "sum", "mean", "amin", "amax", "argmin", "argmax", "any", "all", "prod"]

KERNEL = """
library own { host "own.c"; cuda "own.cu"; }
kernel own.negated(out f32 y[like x], in f32 x[...], i64 n = size(x)) { threads n; }
"""
SOURCES = {
    "own.c": "void negated(float *y, const float *x, long n) { while (n--) y[n] = -x[n]; }\n",
    "own.cu": """__global__ void negated(float *y, const float *x, long n)
{
    long i = blockIdx.x * (long)blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = -x[i];
}
""",
}


def spell_index(index):
    def spell(item):
        if isinstance(item, Value):
            return item.text
        if not isinstance(item, slice):
            return "..." if item is Ellipsis else str(item)
        parts = (item.start, item.stop, item.step)[: 2 if item.step is None else 3]
        return ":".join("" if part is None else str(part) for part in parts)

    return f"[{', '.join(map(spell, index))}]" if index else ""


def unshared(text):
    """A name for what may be a view in NumPy can be updated only if it is said to be a copy."""
    may_be_view = text.endswith("]") or text.lstrip("(").startswith(
        ("transpose", "reshape", "flip", "diag", "sliding")
    )
    may_be_view |= "?" in text or text.endswith(".T")
    return f"copy({text})" if may_be_view else text


def indexed(value, index):
    plain = tuple(item.array if isinstance(item, Value) else item for item in index)
    return value.rearranged(value.text + spell_index(index), lambda array: array[plain])


class Program:
    def __init__(self, seed, statements):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.lengths = FAMILIES[seed % len(FAMILIES)]
        self.declarations, self.lines = [KERNEL], []
        self.tensors, self.inputs, self.results = {}, {}, {}
        self.shapes = [self.shape() for _ in range(3)]
        self.calls_kernel, self.is_placed = seed % 3 == 0, seed % 5 == 1
        with np.errstate(all="ignore"):
            self.scalars = Numbers(self.random, self.declarations)
            self.results |= self.scalars.tabulate(2 * statements, self.lines)
            for _ in range(statements):
                self.attempt(self.statement)
        self.results |= {name: self.tensors[name] for name in self.inputs if name[0] == "m"}

    @property
    def text(self):
        return "\n".join(self.declarations + self.lines) + "\n"

    def chance(self, share):
        return self.random.random() < share

    def attempt(self, draw, *arguments):
        while True:
            try:
                return draw(*arguments)
            except Unsuitable:
                pass

    def shape(self):
        while True:
            shape = tuple(
                self.random.choices(self.lengths, k=self.random.choice([1, 2, 2, 2, 3, 4]))
            )
            if math.prod(shape) <= MOST_ELEMENTS and self.lengths[-1] in shape:
                return shape

    def new_input(self, shape, type, array=None, kind="input"):
        if array is None:
            array = self.numbers.normal(0, 3, shape)
            if class_of(type) == 3:
                array = array + 1j * self.numbers.normal(0, 3, shape)
            elif class_of(type) == 0:
                array = array > 0
            elif class_of(type) == 1:
                most = 2**63 if self.chance(0.3) else 10
                array = self.numbers.integers(-most, most - 1, shape)
            elif self.chance(0.3):
                special = self.numbers.choice(
                    [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-6, 2.5], shape
                )
                array = np.where(self.numbers.random(shape) < 0.1, special, array)
        name = f"{'m' if kind == 'inout' else 'x'}{len(self.inputs)}"
        self.declarations.append(f"{kind} {type} {name}{list(shape)};")
        self.inputs[name] = self.tensors[name] = Value(name, values.rounded(array, type), type)
        return self.inputs[name]

    def slice_of(self, have, want):
        if have == want and self.chance(0.85):
            return slice(None)
        steps = [step for step in (1, 1, 1, 2, 3) if (want - 1) * step < have]
        step = self.random.choice(steps)
        span = (want - 1) * step + 1
        first = self.random.randint(0, have - span)
        if self.chance(0.15):
            return slice(first + span - 1, first - 1 if first else None, -step)
        end = first + span - (have if self.chance(0.3) else 0)
        return slice(first or None, end or None, None if step == 1 else step)

    def index_for(self, have, want, axes):
        index = [
            self.slice_of(length, want[axes.index(axis)])
            if axis in axes
            else self.random.randrange(-length, length)
            for axis, length in enumerate(have)
        ]
        while index and index[-1] == slice(None):
            index.pop()
        if len(index) == len(have) > 1 and index[0] == slice(None) and self.chance(0.5):
            index[0] = Ellipsis
        return index

    def fitted(self, value, shape):
        """Some of its elements, in that shape."""
        require(len(value.shape) >= len(shape))
        axes = self.random.sample(range(len(value.shape)), len(shape))
        axes = sorted(axes) if self.chance(0.8) else axes
        require(all(value.shape[axis] >= length for axis, length in zip(axes, shape, strict=True)))
        value = indexed(value, self.index_for(value.shape, shape, axes))
        order = [sorted(axes).index(axis) for axis in axes]
        if order == sorted(order):
            return value
        return value.rearranged(f"transpose({value.text}, {order})", lambda x: x.transpose(order))

    def leaf(self, shape):
        for _ in range(12 if self.tensors and self.chance(0.9) else 0):
            try:
                return self.fitted(self.random.choice(list(self.tensors.values())[-10:]), shape)
            except Unsuitable:
                pass
        padded = tuple(n + 2 if self.chance(0.15) else n for n in shape)
        return self.attempt(
            self.fitted, self.new_input(padded, self.random.choice(USUAL_TYPES)), shape
        )

    def operand(self, shape, depth):
        """Something that broadcasts to the shape."""
        if self.chance(0.35):
            number = self.random.choice([0, 1, 2, 3, 7, -2, 100, 0.5, 0.1, -1.5, 2.0, 1e-3])
            literal = Value(f"({number})" if number < 0 else str(number), number)
            return self.scalars.draw().value if self.chance(0.6) else literal
        if self.chance(0.7):
            return self.expression(shape, depth)
        kept = [self.chance(0.5) for _ in shape]
        value = self.expression(tuple(n for n, k in zip(shape, kept, strict=True) if k), depth)
        if kept == sorted(kept):
            return value
        return indexed(value, [slice(None) if k else None for k in kept])

    def expression(self, shape, depth):
        if depth == 0:
            return self.leaf(shape)
        kinds = [self.operator] * 7 + [self.function] * 4 + [self.reduction] * 2 + [self.cast] * 2
        kinds += [
            self.choice,
            self.reshape,
            self.gather,
            self.einsum,
            self.arange,
            self.part,
            self.call,
            self.routine,
            self.routine,
        ]
        for _ in range(4):
            try:
                value = self.random.choice(kinds)(shape, self.random.randint(depth // 2, depth - 1))
            except Unsuitable:
                continue
            assert value.shape == shape, (value.text, value.shape, shape)
            if value.slack is None or np.isfinite(value.slack).mean() > 0.5:
                return value
        return self.leaf(shape)

    def operands(self, shape, depth, count):
        drawn = [self.expression(shape, depth)]
        drawn += [self.operand(shape, depth) for _ in range(count - 1)]
        return self.random.sample(drawn, count)

    def first_suitable(self, names, apply):
        for name in self.random.sample(names, min(len(names), 6)):
            try:
                return apply(name)
            except Unsuitable:
                pass
        raise Unsuitable

    def operator(self, shape, depth):
        a, b = self.operands(shape, depth, 2)
        return self.first_suitable(
            [*"+-*" * 4, "/", *values.OPERATORS],
            lambda name: values.apply(name, f"({a.text} {name} {b.text})", [a, b]),
        )

    def function(self, shape, depth):
        names, count = self.random.choice(
            [(values.UNARY, 1)] * 3
            + [(values.TRANSCENDENTAL, 1), (values.BINARY, 2), (values.BINARY, 2), (["clip"], 3)]
        )
        operands = self.operands(shape, depth, count)
        listed = ", ".join(operand.text for operand in operands)
        if count == 1 and self.chance(0.15):
            return self.first_suitable(
                [*"-~!"], lambda s: values.apply(s, f"({s}{listed})", operands)
            )
        require(count < 3 or operands[0].shape)
        return self.first_suitable(names, lambda f: values.apply(f, f"{f}({listed})", operands))

    def cast(self, shape, depth):
        return values.cast(self.expression(shape, depth), self.random.choice(USUAL_TYPES))

    def choice(self, shape, depth):
        operands = [self.expression(shape, depth), *self.operands(shape, depth, 2)]
        form = self.random.choice(["where({}, {}, {})", "({} ? {} : {})"])
        return values.apply("where", form.format(*(x.text for x in operands)), operands)

    def reduction(self, shape, depth):
        full, axes = list(shape), []
        for _ in range(self.random.choice([1, 1, 2])):
            at = self.random.randint(0, len(full))
            full.insert(at, self.random.choice(self.lengths))
            axes = [axis + (axis >= at) for axis in axes] + [at]
        require(math.prod(full) <= MOST_ELEMENTS and len(full) <= 5)
        return self.reduced(self.expression(tuple(full), depth), axes)

    def reduced(self, value, axes, keepdims=False):
        def apply(name):
            is_whole = len(axes) == len(value.shape)
            require(is_whole or len(axes) == 1 or not name.startswith("arg"))
            axis = axes[0] - self.random.choice([0, len(value.shape)]) if len(axes) == 1 else axes
            text = (
                value.text + ("" if is_whole else f", axis={axis}") + ", keepdims=true" * keepdims
            )
            axis = None if is_whole else axis if len(axes) == 1 else tuple(axes)
            return values.reduce(name, f"{name}({text})", value, axis=axis, keepdims=keepdims)

        return self.first_suitable(REDUCTIONS, apply)

    def reshape(self, shape, depth):
        other = self.random.choice([(math.prod(shape),), shape[::-1], (1, *shape)])
        require(len(other) <= 5)
        value, given = self.expression(other, depth), list(shape)
        if given and self.chance(0.3):
            given[self.random.randrange(len(given))] = -1
        return value.rearranged(f"reshape({value.text}, {given})", lambda x: x.reshape(given))

    def part(self, shape, depth):
        return self.fitted(self.expression(tuple(n + (n > 1) for n in shape), depth), shape)

    def routine(self, shape, depth):
        """One that moves elements. routines.py has them all, but not among other expressions."""
        require(shape and shape[0] > 2)
        k, axis = self.random.randint(-4, 4), self.random.randrange(len(shape))
        n, rest, sides = shape[0], shape[1:], [[1, 1]] + [[0, 0]] * (len(shape) - 1)
        windows = np.lib.stride_tricks.sliding_window_view
        own, form, function = self.random.choice(
            [
                (shape[::-1], "({}).T", np.transpose),
                (shape, f"roll({{}}, {k}, {axis})", lambda x: np.roll(x, k, axis)),
                (shape, f"flip({{}}, {axis})", lambda x: np.flip(x, axis)),
                ((n - 2, *rest), f"pad({{}}, {sides})", lambda x: np.pad(x, sides)),
                ((n - 2, *rest), f'pad({{}}, {sides}, "wrap")', lambda x: np.pad(x, sides, "wrap")),
                ((1, *rest), f"repeat({{}}, {n}, 0)", lambda x: np.repeat(x, n, 0)),
                (shape if rest else (), f"triu({{}}, {k})", lambda x: np.triu(x, k)),
                (
                    (n + shape[-1] - 1, *rest[:-1]) if rest else (),
                    f"sliding_window_view({{}}, {shape[-1]}, 0)",
                    lambda x: windows(x, shape[-1], 0),
                ),
            ]
        )
        require(own and math.prod(own) <= MOST_ELEMENTS)
        value = self.expression(own, depth)
        require(values.kept_type(value) == value.type)
        return value.rearranged(form.format(value.text), function)

    def gather(self, shape, depth):
        first = self.random.randint(0, len(shape))
        end = self.random.randint(first, len(shape))
        lengths = self.random.choices(self.lengths[:2], k=self.random.choice([1, 1, 2]))
        full = (*shape[:first], *lengths, *shape[end:])
        require(math.prod(full) <= MOST_ELEMENTS and len(full) <= 5)
        table, index = self.expression(full, depth // 2), [slice(None)] * first
        for length in lengths:
            drawn = self.numbers.integers(-length, length, shape[first:end])
            index.append(self.new_input(drawn.shape, self.random.choice(["i32", "i64"]), drawn))
        return indexed(table, index)

    def einsum(self, shape, depth):
        require(len(shape) <= 3)
        lengths = dict(zip("ijk", shape, strict=False))
        output = "".join(lengths)
        lengths["s"] = self.random.choice(self.lengths)
        require(math.prod(lengths.values()) <= 4 * MOST_ELEMENTS)
        groups = [["s"], ["s"]]
        for letter in output:
            for group in self.random.choice([groups[:1], groups[1:], groups]):
                group.insert(self.random.randint(0, len(group)), letter)
        shapes = [tuple(lengths[letter] for letter in group) for group in groups]
        require(max(map(math.prod, shapes)) <= MOST_ELEMENTS)
        if len(shape) == 2 and self.chance(0.4):
            a = self.expression((shape[0], lengths["s"]), depth // 2)
            b = self.expression((lengths["s"], shape[1]), depth // 2)
            return values.einsum("is,sj->ij", a, b).named(f"({a.text} @ {b.text})")
        letters = ",".join(map("".join, groups)) + "->" + output
        return values.einsum(letters, *(self.expression(own, depth // 2) for own in shapes))

    def arange(self, shape, _):
        first, step = self.random.randint(-5, 5), self.random.choice([1, 1, 2, -3])
        end = first + step * math.prod(shape)
        text = f"reshape(arange({first}, {end}, {step}), {list(shape)})"
        return Value(text, np.arange(first, end, step).reshape(shape), "i64")

    def call(self, shape, depth):
        require(self.calls_kernel)
        value = values.cast(self.expression(shape, depth), "f32")
        return Value(f"negated({value.text})", np.asarray(-value.array), "f32", value.slack)

    def statement(self):
        shape, depth = self.random.choice(self.shapes), self.random.randint(1, 3)
        line = (self.update if self.chance(0.25) else self.definition)(shape, depth)
        self.lines.append(
            f"on host {{ {line} }}"
            if line[0] == "m" and self.is_placed and self.chance(0.4)
            else line
        )

    def definition(self, shape, depth):
        value = self.expression(shape, depth)
        if self.chance(0.3):
            axes = self.random.sample(range(len(shape)), self.random.randint(1, len(shape)))
            value = self.reduced(value, axes, keepdims=self.chance(0.3))
            self.shapes[self.random.randrange(1, 3)] = value.shape or shape
        name = f"t{len(self.lines)}"
        self.tensors[name] = values.stored(value).named(name)
        line = f"{name} = {unshared(value.text)};"
        if self.chance(0.35):
            return line
        result = f"y{len(self.lines)}"
        self.declarations.append(f"output {values.kept_type(value)} {result}{list(value.shape)};")
        self.results[result] = self.tensors[name]
        return f"{line} {result} = {name};"

    def update(self, shape, depth):
        """Changes a part of a tensor, often from another part of it."""
        names = [name for name in self.tensors if name[0] in "mt" and self.chance(0.7)]
        names = [name for name in names if len(self.tensors[name].shape) == len(shape)]
        if not names or self.chance(0.2):
            padded = tuple(n + self.random.choice([0, 0, 2]) for n in shape)
            names = [self.new_input(padded, self.random.choice(USUAL_TYPES), kind="inout").text]
        whole = self.tensors[names[-1]]
        require(all(have >= want for have, want in zip(whole.shape, shape, strict=True)))
        axes = list(range(len(shape)))
        index = self.index_for(whole.shape, shape, axes)
        target, value = indexed(whole, index), self.expression(shape, depth - 1)
        if self.chance(0.4):
            own = indexed(whole, self.index_for(whole.shape, shape, axes))
            value = values.apply("+", f"({own.text} + {value.text})", [own, value])
        symbol = self.random.choice(["", "", "+", "+", "-", "*", "/", "%", "&", "^"])
        # A plain copy does not cast, and a temporary that is assigned whole may change its type.
        may_cast = symbol or ("(" in value.text and (index or whole.text[0] == "m"))
        require(symbol or not value.text.startswith("negated"))  # it takes only dense f32
        require(may_cast or values.kept_type(value) == whole.type)
        result = values.apply(symbol, "", [target, value]) if symbol else value
        require(class_of(result.type) <= class_of(whole.type))
        result = values.cast(result, whole.type)
        array, slack = whole.array.copy(), None
        array[tuple(index)] = result.array
        if whole.slack is not None or result.slack is not None:
            slack = np.zeros(whole.shape) if whole.slack is None else whole.slack.copy()
            slack[tuple(index)] = 0 if result.slack is None else result.slack
        self.tensors[whole.text] = Value(whole.text, array, whole.type, slack)
        return f"{target.text} {symbol}= {value.text if symbol or index else unshared(value.text)};"
