"""Draws numbers: params, scalars, lets, casts and arithmetic on them, with NumPy's values."""

import contextlib
from dataclasses import dataclass, replace

import numpy as np
import values
from values import HALVES, Unsuitable, Value, class_of, is_float, require

INTEGERS = [0, 1, 2, 3, 7, -1, -2, -7, 100, 200, 2049, 70000, 1000000000, -3000000000]
FLOATS = [0.5, 0.1, -1.5, 2.0, 1e-3, 0.999, 2e-8, -7.25, 3e4, 1e5]
REAL_TYPES = [type for type in values.TYPES if class_of(type) < 3]
BINARY = [*"+-*/%" * 2, *values.OPERATORS, "minimum", "maximum", "floor_divide"]
UNARY = [*"-~!", "abs", "sign", "square", "floor", "sqrt"]
LOGICAL = ("&&", "||", "!")
# The plan cannot work these out for a float that is not a constant, so no `let` can name them.
NEED_KERNELS = ("%", "**", "floor_divide", "sign", "floor", "sqrt")
# These make an int64 of Python's integers.
TYPED = ("where(", "minimum(", "maximum(", "sign(", "square(", "floor(")


@dataclass(frozen=True)
class Number:
    value: Value
    varies: bool = False
    needs_kernel: bool = False

    @property
    def item(self):
        return np.asarray(self.value.array).item()


def literal(number):
    text = str(number).lower()
    return Value(f"({text})" if number < 0 else text, number)


def fits(number, type):
    if class_of(type) == 1:
        return np.iinfo(values.TYPES[type]).min <= number <= np.iinfo(values.TYPES[type]).max
    return bool(np.isfinite(values.rounded(number, type)))


def typed(text, number, type, **fields):
    """A bool is one of Python's."""
    if type == "bool":
        return Value(text, bool(number))
    return Value(text, values.rounded(number, type), type, **fields)


def in_python(name, text, items):
    """NumPy's value for Python's numbers, where a bool counts as an integer."""
    counts = name in (*"+-*/%", "**", "<<", ">>", "floor_divide", "sign", "square", "sqrt")
    items = [int(x) if counts and isinstance(x, bool) else x for x in items]
    try:
        return Value(text, np.asarray(values.FUNCTIONS[name](*items)).item())
    except (TypeError, ValueError) as error:
        raise Unsuitable from error


def exact_integer(name, items):
    functions = {"**": pow, "square": lambda a: a * a, "abs": abs}
    function = functions.get(name, values.FUNCTIONS[name])
    return function(*(np.array(int(item), object) for item in items))


class Numbers:
    def __init__(self, random, declarations):
        self.random, self.declarations = random, declarations
        self.named, self.settings = [], []
        for type in ["f32", "f64", "i32", "bool", *random.sample(REAL_TYPES, 4)]:
            self.declare_scalar(type)
        for _ in range(10):
            self.declare_name()

    def declare_scalar(self, type):
        """It is given its value only as the plan runs."""
        choices = [[False, True], INTEGERS, FLOATS][class_of(type)]
        number = self.random.choice([x for x in choices if fits(x, type)])
        name = f"s{len(self.named)}"
        self.declarations.append(f"scalar {type} {name} = 1;")
        self.settings.append(f"{name}={str(number).lower()}")
        self.named.append(Number(typed(name, number, type, is_scalar=True), varies=True))

    def declare_name(self):
        number, name = self.draw(), f"n{len(self.named)}"
        value = number.value
        if value.type in HALVES:
            value = replace(value, array=values.rounded(value.array, value.type))
        if number.needs_kernel or not np.isfinite(value.array):
            return
        keyword = "let" if number.varies else self.random.choice(["let", "param"])
        self.declarations.append(f"{keyword} {name} = {value.text};")
        self.named.append(replace(number, value=value.named(name)))

    def tabulate(self, count, lines):
        """Stores some as they are, which takes no kernel unless they have a function."""
        numbers = [self.draw() for _ in range(count)]
        results = {}
        for name, type in (("integers", "i64"), ("floats", "f64")):
            own = [x for x in numbers if is_float(x.value) == (type == "f64")]
            self.declarations.append(f"output {type} {name}[{len(own)}];")
            lines += [f"{name}[{i}] = {x.value.text};" for i, x in enumerate(own)]
            results[name] = Value(name, np.array([x.item for x in own], values.TYPES[type]), type)
        return results

    def draw(self, depth=None):
        depth = self.random.randint(0, 3) if depth is None else depth
        while depth > 0:
            with contextlib.suppress(Unsuitable):
                kind = self.random.choice([self.binary] * 5 + [self.unary, self.cast, self.choice])
                number = kind(depth - 1)
                require(abs(number.item) < 2**62 and number.value.slack is None)
                require(is_float(number.value) or not number.needs_kernel)
                return number
        if self.random.random() < 0.7:
            return self.random.choice(self.named)
        return Number(literal(self.random.choice([*INTEGERS, *FLOATS, True, False])))

    def cast(self, depth):
        number, type = self.draw(depth), self.random.choice(REAL_TYPES)
        require(fits(number.item, type))
        require(class_of(type) != 1 or not is_float(number.value))
        return replace(number, value=typed(f"{type}({number.value.text})", number.item, type))

    def choice(self, depth):
        test, *sides = (self.draw(depth) for _ in range(3))
        form = (
            "({} ? {} : {})" if test.varies and self.random.random() < 0.5 else "where({}, {}, {})"
        )
        require(not test.needs_kernel)
        test = replace(test, value=Value(test.value.text, bool(test.item)))
        return self.apply("where", form, [test, *sides])

    def unary(self, depth):
        name = self.random.choice(UNARY)
        return self.apply(
            name, f"({name}{{}})" if len(name) == 1 else name + "({})", [self.draw(depth)]
        )

    def binary(self, depth):
        name, operands = self.random.choice(BINARY), [self.draw(depth), self.draw(depth)]
        a, b = operands
        are_integers = not is_float(a.value) and not is_float(b.value)
        require(b.item != 0 or name not in ("/", "%", "floor_divide"))
        require(name not in ("**", "<<", ">>") or (are_integers and 0 <= b.item < 64))
        require(name != "**" or not b.varies)
        number = self.apply(
            name, name + "({}, {})" if name[0].isalpha() else f"({{}} {name} {{}})", operands
        )
        if name == "/" and are_integers:  # a float beside it asks for the true quotient
            require(a.item != 0 or b.item > 0)  # an exact one is an integer, which has no -0
            return self.apply("*", "({} * {})", [number, Number(literal(1.0))])
        return number

    def apply(self, name, form, numbers):
        operands, items = [x.value for x in numbers], [x.item for x in numbers]
        text = form.format(*(x.text for x in operands))
        computed = operands[name == "where" :]
        has_float = any(map(is_float, computed))
        is_test = name in values.COMPARISONS or name in LOGICAL
        adopt = name in ("/", "sqrt") and not has_float
        kept = [x for x in values.adopting(computed) if x.type and not (adopt and x.is_scalar)]
        if not kept and not is_test:
            operands = [Value(x.text, item) for x, item in zip(operands, items, strict=True)]
        if name in ("minimum", "maximum"):
            require(any(items))
        if any(x.type for x in operands) and name not in LOGICAL:
            value = values.apply(name, text, operands)
            value = Value(text, bool(value.array)) if is_test else replace(value, own_type=None)
        else:
            value = in_python(name, text, items)
        if form.startswith(TYPED) and not value.type and isinstance(value.array, int):
            type = "bool" if isinstance(value.array, bool) else "i64"
            value = typed(text, value.array, type, is_scalar=True)
        varies = any(x.varies for x in numbers)
        needs_kernel = varies and is_float(value) and name in NEED_KERNELS
        result = Number(value, varies, needs_kernel or any(x.needs_kernel for x in numbers))
        if not has_float and not is_test and name not in ("/", "sqrt", "~"):  # nothing may wrap
            require(not is_float(value))
            require(isinstance(result.item, bool) or result.item == exact_integer(name, items))
        return result
