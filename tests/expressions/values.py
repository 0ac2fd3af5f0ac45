"""Expressions as text, each with the value that NumPy gives it.

NumPy decides every type, shape and element. Only differences that the manual lists are modelled:
halves are held in f32 until they are stored, a cast to an integer saturates, an integer scalar
adopts a float's type, and a scalar does not widen a float tensor that is stored under a new name.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

TYPES = {
    "bool": np.bool_,
    **{f"i{bits}": getattr(np, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": getattr(np, f"uint{bits}") for bits in (8, 16, 32, 64)},
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "c64": np.complex64,
    "c128": np.complex128,
}
NAMES = {np.dtype(dtype): name for name, dtype in TYPES.items()}
TYPES["bf16"] = np.float16  # it promotes as f16 does
HALVES = ("f16", "bf16")
EPSILONS = {"f16": 2**-10, "bf16": 2**-7, "f32": 2**-23, "f64": 2**-52}
EPSILONS |= {"c64": 2**-23, "c128": 2**-52}


class Unsuitable(Exception):
    """NumPy refuses the expression, or leaves its value open."""


def require(condition):
    if not condition:
        raise Unsuitable


@dataclass(frozen=True)
class Value:
    text: str
    array: object  # a Python number, if it adopts a tensor's type
    type: str | None = None
    slack: object = None  # how far each element may be off; None where it must be exact
    is_scalar: bool = False  # its type comes from scalars alone
    own_type: str | None = None  # without the scalars, where they have widened it

    @property
    def shape(self):
        return np.shape(self.array)

    def rearranged(self, text, function):
        slack = None if self.slack is None else np.array(function(self.slack))
        return replace(self, text=text, array=np.array(function(self.array)), slack=slack)

    def named(self, name):
        return replace(self, text=name)


def class_of(type):
    return "bifc".index("i" if type[0] == "u" else "f" if type == "bf16" else type[0])


def is_float(value):
    return class_of(value.type) >= 2 if value.type else isinstance(value.array, float)


def working(type):
    return np.float32 if type in HALVES else TYPES[type]


def to_odd(nearest, lost):
    is_odd = nearest.view(np.uint64) & 1 == 1
    return np.where(is_odd, nearest, np.nextafter(nearest, np.where(lost > 0, np.inf, -np.inf)))


def rounded(array, type):
    array = np.asarray(array)
    if type != "bf16":
        return array.astype(TYPES[type]).astype(working(type))
    wide = array.astype(np.float64)
    if array.dtype.kind in "iu":  # a remainder breaks a tie
        lost = array.astype(np.longdouble) - wide
        wide = np.where(lost == 0, wide, to_odd(wide, lost))
    unit = np.ldexp(1.0, np.maximum(np.frexp(wide)[1] - 8, -133))
    return np.asarray(np.rint(wide / unit) * unit).astype(np.float32)


def to_bytes(array, type):
    if type == "bf16":
        return (array.reshape(-1).view(np.uint32) >> 16).astype(np.uint16).tobytes()
    return array.astype(TYPES[type]).tobytes()


def from_bytes(data, type, shape):
    if type == "bf16":
        array = (np.frombuffer(data, np.uint16).astype(np.uint32) << 16).view(np.float32)
    else:
        array = np.frombuffer(data, TYPES[type]).astype(working(type))
    return array.reshape(shape)


def result_type(function, operands):
    types = {operand.type for operand in operands}
    samples = [
        np.ones(1, np.float32 if types >= set(HALVES) and x.type in HALVES else TYPES[x.type])
        if x.type
        else x.array
        for x in operands
    ]
    name = NAMES[function(*samples).dtype]
    return "bf16" if name == "f16" and "bf16" in types else name


def widened(slack, array, type, units):
    """Adds so many units in the last place. Nothing is known near the end of the type's range."""
    size = np.abs(array).astype(np.float64)
    smallest, largest = {"f16": (2**-14, 6e4)}.get(type, (2**-126, 1e37))
    slack = slack + units * EPSILONS[type] * np.maximum(size, smallest)
    return np.asarray(np.where(size + slack < largest, slack, np.inf))


def cast(value, type):
    array, text = value.array, f"{type}({value.text})"
    require(class_of(value.type) < 3 or class_of(type) in (0, 3))
    require(value.slack is None or class_of(type) >= 2)
    if class_of(type) == 1 and class_of(value.type) == 2:
        limits, wide = np.iinfo(TYPES[type]), np.nan_to_num(array.astype(np.float64))
        inside = np.where(wide <= limits.min, limits.min, wide).astype(TYPES[type])
        return Value(text, np.where(wide >= limits.max, TYPES[type](limits.max), inside), type)
    slack = None if value.slack is None else widened(value.slack, array, type, 1)
    return Value(text, rounded(array, type), type, slack)


def kept_type(value):
    return value.own_type if value.own_type and is_float(value) else value.type


def stored(value):
    return cast(value, kept_type(value)).named(value.text)


def promoted(operand, common, is_compared):
    if operand.type is None:
        number = operand.array
        if class_of(common) == 1 and not is_compared:
            require(np.iinfo(TYPES[common]).min <= number <= np.iinfo(TYPES[common]).max)
        return number
    return operand.array.astype(np.float32) if common in HALVES else operand.array


def adopting(operands):
    """Beside a float, an integer scalar is as one of Python's."""
    has_float, types = any(map(is_float, operands)), {x.type for x in operands if x.type}
    if "u64" in types and not has_float and any(type[0] == "i" for type in types):
        require(not any(x.is_scalar for x in operands))  # they would stay integers
    return [
        Value(x.text, x.array.item()) if has_float and x.is_scalar and not is_float(x) else x
        for x in operands
    ]


def round_numbers(adopted, given, half, is_compared):
    """Rounds a Python number that is selected or compared, and what it is compared with."""
    chosen = [not x.type and x.array != 0 and np.isfinite(rounded(x.array, half)) for x in given]
    return [
        replace(x, array=rounded(x.array, half)) if own or (is_compared and any(chosen)) else x
        for x, own in zip(adopted, chosen, strict=True)
    ]


def own_type(operands, type):
    tensors = [
        replace(x, type=x.own_type or x.type) for x in operands if x.type and not x.is_scalar
    ]
    own = result_type(product, tensors) if tensors else "bool"
    if class_of(type) < 2:
        return own if class_of(own) == class_of(type) else None
    if class_of(own) < 2:
        return None
    parts = "f64" if own in ("f64", "c128") else "f32"
    if class_of(type) == 3:
        return {"f32": "c64", "f64": "c128"}[parts]
    return parts if class_of(own) == 3 else own


def product(a, b=False, c=False):
    return a * b * c


def find_slack(name, arrays, slacks, result, type):
    sizes = [np.abs(array).astype(np.float64) for array in arrays]
    if any(slack is not None for slack in slacks):
        require(name in ("+", "-", "*") and len(arrays) == 2 and class_of(type) >= 2)
        a, b = (0 if slack is None else slack for slack in slacks)
        carried = a * sizes[1] + b * sizes[0] + a * b if name == "*" else a + b
        return widened(carried, result, "f32" if type in HALVES else type, 4)
    is_complex = any(np.iscomplexobj(array) for array in arrays)
    if class_of(type) < 2 or name not in INEXACT | (INEXACT_IF_COMPLEX if is_complex else set()):
        return None
    own = np.zeros(result.shape)
    if is_complex:
        own = np.where(np.isfinite(sum(sizes)), own, np.inf)
        if name == "log":
            own = own + 4 * EPSILONS[type]
        if name == "**":
            own = own + 8 * EPSILONS[type] * abs(result) * sizes[1] * (4 + abs(np.log(sizes[0])))
    slack = widened(own, result, "f32" if type in HALVES else type, 8)
    return slack if is_complex else np.where(np.isnan(result), 0, slack)


def apply(name, text, operands):
    if name == "clip":
        return apply("minimum", text, [apply("maximum", "", operands[:2]), operands[2]])
    function, is_compared = FUNCTIONS[name], name in COMPARISONS
    tests, computed = (operands[:1], operands[1:]) if name == "where" else ([], operands)
    computed = computed if is_compared or name in ("&&", "||") else adopting(computed)
    require(any(operand.type for operand in computed))
    try:
        type = result_type(function, tests + computed)
        samples = [replace(x, array=0) if is_compared and not is_float(x) else x for x in computed]
        common = type if type in HALVES else result_type(product, samples)
        if common in HALVES and (is_compared or name in ("where", "minimum", "maximum")):
            computed = round_numbers(computed, operands[len(tests) :], common, is_compared)
        arrays = [x.array for x in tests] + [promoted(x, common, is_compared) for x in computed]
        result = np.asarray(function(*arrays))
    except (TypeError, ValueError, OverflowError) as error:
        raise Unsuitable from error
    is_complex = any(np.iscomplexobj(array) for array in arrays)
    require(not is_complex or name in TAKE_COMPLEX)
    require(result.dtype == working(type))
    if name in ("minimum", "maximum"):
        require(not any(np.any((array == 0) & np.signbit(array)) for array in arrays))
    if name == "copysign":
        require(not np.any(np.isnan(arrays[1])))
    slack = find_slack(name, arrays, [operand.slack for operand in operands], result, type)
    is_scalar = all(x.is_scalar or not x.type for x in operands)
    return Value(text, result, type, slack, is_scalar, own_type(computed, type))


def accumulated(text, type, items, slack, total):
    """`total` adds up an array like `items`, which is done here in double precision."""
    wide = items.astype(np.result_type(items.dtype, np.float64))
    result = np.asarray(total(wide)).astype(working(type))
    own = total(np.abs(wide) * 2**-44 + (0 if slack is None else slack))
    return Value(text, result, type, widened(own, result, "f32" if type in HALVES else type, 1))


def reduce(name, text, value, **options):
    function, array = getattr(np, name), value.array
    type = result_type(function, [value])
    own = value.own_type if is_float(value) and class_of(type) >= 2 else None
    require(array.size > 0)
    if name in ("sum", "mean") and class_of(type) >= 2:
        total = accumulated(text, type, array, value.slack, lambda x: function(x, **options))
        return replace(total, own_type=own)
    require(value.slack is None and (class_of(value.type) < 3 or name in ("any", "all")))
    require(name != "prod" or class_of(type) < 2)
    require(name not in ("amin", "amax") or not np.any((array == 0) & np.signbit(array)))
    return Value(text, np.asarray(function(array, **options)), type, own_type=own)


def einsum(letters, a, b):
    text = f'einsum("{letters}", {a.text}, {b.text})'
    require(all(x.slack is None and kept_type(x) == x.type for x in (a, b)))
    type = result_type(np.multiply, [a, b])
    arrays = [x.array.astype(working(type)) for x in (a, b)]
    if class_of(type) < 2:
        return Value(text, np.asarray(np.einsum(letters, *arrays)), type)
    wide = [array.astype(np.result_type(array.dtype, np.float64)) for array in arrays]
    result = np.asarray(np.einsum(letters, *wide)).astype(working(type))
    size = np.einsum(letters, *map(np.abs, wide))
    type_of_products = "f32" if type in HALVES else type
    slack = widened(
        widened(0, size, type_of_products, 4) + size * 2**-44, result, type_of_products, 1
    )
    return Value(text, result, type, slack)


def erf(x):
    wide = np.vectorize(math.erf, otypes=[np.float64])(np.asarray(x, np.float64))
    return wide.astype(np.sqrt(x).dtype)


COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
OPERATORS = {
    "+": np.add,
    "-": lambda a, b=None: np.negative(a) if b is None else np.subtract(a, b),
    "*": np.multiply,
    "/": np.divide,
    "%": np.remainder,
    "**": lambda a, b: a**b,
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "<<": np.left_shift,
    ">>": np.right_shift,
    "&&": np.logical_and,
    "||": np.logical_or,
    **COMPARISONS,
}
TRANSCENDENTAL = [
    "exp",
    "exp2",
    "expm1",
    "log",
    "log2",
    "log10",
    "log1p",
    "cbrt",
    "sin",
    "cos",
    "tan",
    "arcsin",
    "arccos",
    "arctan",
    "sinh",
    "cosh",
    "tanh",
    "arcsinh",
    "arccosh",
    "arctanh",
    "erf",
]
UNARY = [
    "abs",
    "sign",
    "real",
    "imag",
    "conj",
    "floor",
    "ceil",
    "trunc",
    "rint",
    "isnan",
    "isinf",
    "isfinite",
    "sqrt",
    "square",
    "angle",
]
BINARY = ["minimum", "maximum", "floor_divide", "copysign", "arctan2", "hypot"]
FUNCTIONS = {
    **{name: getattr(np, name, erf) for name in (*TRANSCENDENTAL, *UNARY, *BINARY)},
    **OPERATORS,
    "~": np.invert,
    "!": np.logical_not,
    "where": np.where,
}
INEXACT = {*TRANSCENDENTAL, "**", "arctan2", "hypot", "angle"}
INEXACT_IF_COMPLEX = {"*", "/", "abs", "sqrt", "square"}
TAKE_COMPLEX = INEXACT_IF_COMPLEX | set(
    [
        "+",
        "-",
        "**",
        "==",
        "!=",
        "&&",
        "||",
        "!",
        "where",
        "real",
        "imag",
        "conj",
        "isnan",
        "isinf",
        "isfinite",
        "exp",
        "log",
        "sin",
        "cos",
        "angle",
    ]
)
