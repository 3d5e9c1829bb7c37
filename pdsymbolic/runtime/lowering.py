"""Teach numba the operations of `lanes`, as LLVM vector instructions."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from pdsymbolic.runtime import lanes
from pdsymbolic.runtime.lanes import LANES

DOUBLE, INT32, INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
VECTOR = ir.VectorType(DOUBLE, LANES)
FRACTION_BITS, EXPONENT_BIAS = 52, 1023
#: The bits of 2 ** 52, from which on a float's last bits are a whole number. AVX2 has no
#: instruction that converts between floats and 64-bit integers.
_WHOLE_BITS = (EXPONENT_BIAS + FRACTION_BITS) << FRACTION_BITS


class LanesType(types.Type):
    def __init__(self, name: str, element: ir.Type) -> None:
        super().__init__(name)
        self.element = element


@register_model(LanesType)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: LanesType) -> None:
        super().__init__(manager, numba_type, ir.VectorType(numba_type.element, LANES))


NUMBERS, MASK = LanesType("Lanes", DOUBLE), LanesType("LaneMask", ir.IntType(1))


def _broadcast(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, value, INT32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(INT32, LANES), None))


def _call(builder: Any, name: str, *args: Any) -> Any:
    suffix = f"v{LANES}f64" if args[0].type == VECTOR else "f64"
    signature = ir.FunctionType(args[0].type, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, args)


def _elementwise(
    function: Any, arity: int, emit: Callable[..., Any], result: LanesType = NUMBERS
) -> None:
    """Register an operation whose scalar arguments spread over the lanes of the others."""
    takes_scalars = function.__module__ == lanes.__name__  # numba has its own scalar operators

    def result_type(*args: Any) -> Any:
        if any(isinstance(arg, LanesType) for arg in args):
            return result
        return types.float64 if takes_scalars else None

    typers: list[Any] = [
        lambda a: result_type(a),
        lambda a, b: result_type(a, b),
        lambda a, b, c: result_type(a, b, c),
    ]
    type_callable(function)(lambda context: typers[arity - 1])

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = []
        for value, given in zip(args, signature.args, strict=True):
            if not isinstance(given, LanesType):
                if not isinstance(given, types.Boolean):
                    value = context.cast(builder, value, given, types.float64)
                if isinstance(signature.return_type, LanesType):
                    value = _broadcast(builder, value)
            values.append(value)
        return emit(builder, *values)

    if takes_scalars:
        lower_builtin(function, *[types.Any] * arity)(lower)
        return
    for pattern in itertools.product([LanesType, types.Number], repeat=arity):
        if LanesType in pattern:
            lower_builtin(function, *pattern)(lower)


def _integers_like(value: Any) -> Callable[[int], Any]:
    if isinstance(value.type, ir.VectorType):
        return lambda number: ir.Constant(ir.VectorType(INT64, LANES), [number] * LANES)
    return INT64


def _like(builder: Any, value: Any, number: float) -> Any:
    return _broadcast(builder, DOUBLE(number)) if value.type == VECTOR else DOUBLE(number)


def _exponent(builder: Any, value: Any) -> Any:
    integer = _integers_like(value)
    biased = builder.lshr(builder.bitcast(value, integer(0).type), integer(FRACTION_BITS))
    shifted = builder.bitcast(builder.or_(biased, integer(_WHOLE_BITS)), value.type)
    return builder.fsub(shifted, _like(builder, value, 2.0**FRACTION_BITS + EXPONENT_BIAS))


def _mantissa(builder: Any, value: Any) -> Any:
    integer = _integers_like(value)
    fraction = builder.and_(builder.bitcast(value, integer(0).type), integer(2**FRACTION_BITS - 1))
    one = integer(EXPONENT_BIAS << FRACTION_BITS)
    return builder.bitcast(builder.or_(fraction, one), value.type)


def _two_to(builder: Any, value: Any) -> Any:
    integer = _integers_like(value)
    shifted = builder.fadd(value, _like(builder, value, 2.0**FRACTION_BITS + EXPONENT_BIAS))
    biased = builder.bitcast(shifted, integer(0).type)
    return builder.bitcast(builder.shl(biased, integer(FRACTION_BITS)), value.type)


def _instruction(name: str) -> Callable[..., Any]:
    return lambda builder, *args: getattr(builder, name)(*args)


def _intrinsic(name: str) -> Callable[..., Any]:
    return lambda builder, *args: _call(builder, name, *args)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _choice(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _elementwise(getattr(operator, _name), 2, _instruction(_code))
    _elementwise(getattr(operator, f"i{_name}"), 2, _instruction(_code))
for _name, _code in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _elementwise(getattr(operator, _name), 2, _comparison(_code), MASK)
_elementwise(abs, 1, _intrinsic("fabs"))
_elementwise(lanes.sqrt, 1, _intrinsic("sqrt"))
_elementwise(lanes.floor, 1, _intrinsic("floor"))
_elementwise(lanes.fma, 3, _intrinsic("fmuladd"))
_elementwise(lanes.minimum, 2, _choice("<"))
_elementwise(lanes.maximum, 2, _choice(">"))
_elementwise(lanes.where, 3, _instruction("select"))
_elementwise(lanes.exponent, 1, _exponent)
_elementwise(lanes.mantissa, 1, _mantissa)
_elementwise(lanes.two_to, 1, _two_to)

type_callable(lanes.splat)(lambda context: lambda value: NUMBERS)
type_callable(lanes.smallest)(lambda context: lambda value: types.float64)
type_callable(lanes.total_of)(lambda context: lambda value: types.float64)
type_callable(lanes.load)(lambda context: lambda array, position: NUMBERS)
type_callable(lanes.load_one)(lambda context: lambda array, position: array.dtype)
type_callable(lanes.load_word)(lambda context: lambda array, position: types.uint64)
type_callable(lanes.store)(lambda context: lambda array, position, value: types.none)
type_callable(lanes.prefetch)(lambda context: lambda array, position: types.none)


def _address(context: Any, builder: Any, signature: Any, args: Any, checked: int) -> Any:
    """Point at a flat position; with bounds checking on, `checked` elements must lie there."""
    if signature.args[0].layout != "C":
        raise TypeError("lanes need a C-contiguous array")
    array = context.make_array(signature.args[0])(context, builder, args[0])
    position = context.cast(builder, args[1], signature.args[1], types.int64)
    if checked and context.enable_boundscheck:
        for index in position, builder.add(position, INT64(checked - 1)):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.gep(array.data, [position])


def _stored_vector(context: Any, signature: Any) -> Any:
    return ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)


@lower_builtin(lanes.splat, types.Number)
def _splat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _broadcast(builder, context.cast(builder, args[0], signature.args[0], types.float64))


def _reduction(function: Any, combine: Callable[..., Any]) -> None:
    """Register a function that combines the two halves of the lanes until one is left."""

    @lower_builtin(function, LanesType)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        while (half := value.type.count // 2) > 0:
            lanes_of = ir.VectorType(INT32, half)
            picks = (ir.Constant(lanes_of, list(range(k, k + half))) for k in (0, half))
            value = combine(
                builder, *(builder.shuffle_vector(value, value, pick) for pick in picks)
            )
        return builder.extract_element(value, INT32(0))


_reduction(lanes.smallest, _choice("<"))
_reduction(lanes.total_of, _instruction("fadd"))


@lower_builtin(lanes.load, types.Array, types.Integer)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    stored = _stored_vector(context, signature)
    address = _address(context, builder, signature, args, LANES)
    value = builder.load(builder.bitcast(address, stored.as_pointer()), align=1)
    return value if stored == VECTOR else builder.fpext(value, VECTOR)


@lower_builtin(lanes.load_one, types.Array, types.Integer)
def _load_one(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_address(context, builder, signature, args, 1))


@lower_builtin(lanes.load_word, types.Array, types.Integer)
def _load_word(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = _address(context, builder, signature, args, 8)
    return builder.load(builder.bitcast(address, INT64.as_pointer()), align=1)


@lower_builtin(lanes.store, types.Array, types.Integer, LanesType)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    stored, value = _stored_vector(context, signature), args[2]
    if isinstance(stored.element, ir.IntType):
        value = builder.fptosi(value, stored)
    elif stored != VECTOR:
        value = builder.fptrunc(value, stored)
    address = _address(context, builder, signature, args, LANES)
    builder.store(value, builder.bitcast(address, stored.as_pointer()), align=1)
    return context.get_dummy_value()


@lower_builtin(lanes.prefetch, types.Array, types.Integer)
def _prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = builder.bitcast(_address(context, builder, signature, args, 0), cgutils.voidptr_t)
    declared = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT32, INT32, INT32])
    function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
    builder.call(function, [address, INT32(0), INT32(3), INT32(1)])  # read, keep, data
    return context.get_dummy_value()
