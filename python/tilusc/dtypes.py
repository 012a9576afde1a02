"""The dtypes of the kernel language. The compiler supplies their properties and methods."""

from typing import Any

from tilusc._native import did_you_mean
from tilusc._symbol import Symbol


class PointerType(Symbol):
    """`~float16`, `~~float16` or `void_p`."""

    def __invert__(self) -> "PointerType":
        return PointerType("(~{})", self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PointerType) and (self._template, self._operands) == (other._template, other._operands)

    def __hash__(self) -> int:
        return hash((self._template, self._operands))


class DataType(Symbol):
    """It has what a dtype has in a script: `nbits`, `short_name`, `is_float()` and so on."""

    __tilus_expression__ = "DataType"
    nbits: int
    short_name: str

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name

    def _limit(self, which: str) -> int | float:
        limit = getattr(Symbol(self.name), which)
        return float(limit) if self.is_float() else int(limit)

    @property
    def min_value(self) -> int | float:
        return self._limit("min_value")

    @property
    def max_value(self) -> int | float:
        return self._limit("max_value")

    def __invert__(self) -> PointerType:
        return PointerType("(~{})", self)

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DataType) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)


void_p = PointerType("void_p")
boolean = DataType("boolean")
int1b = DataType("int1b")
int2b = DataType("int2b")
int3b = DataType("int3b")
int4b = DataType("int4b")
int5b = DataType("int5b")
int6b = DataType("int6b")
int7b = DataType("int7b")
int8 = DataType("int8")
int16 = DataType("int16")
int32 = DataType("int32")
int64 = DataType("int64")
uint1b = DataType("uint1b")
uint2b = DataType("uint2b")
uint3b = DataType("uint3b")
uint4b = DataType("uint4b")
uint5b = DataType("uint5b")
uint6b = DataType("uint6b")
uint7b = DataType("uint7b")
uint8 = DataType("uint8")
uint16 = DataType("uint16")
uint32 = DataType("uint32")
uint64 = DataType("uint64")
float3_e1m1 = DataType("float3_e1m1")
float4_e2m1 = DataType("float4_e2m1")
float5_e2m2 = DataType("float5_e2m2")
float5_e3m1 = DataType("float5_e3m1")
float6_e2m3 = DataType("float6_e2m3")
float6_e3m2 = DataType("float6_e3m2")
float6_e4m1 = DataType("float6_e4m1")
float7_e2m4 = DataType("float7_e2m4")
float7_e3m3 = DataType("float7_e3m3")
float7_e4m2 = DataType("float7_e4m2")
float7_e5m1 = DataType("float7_e5m1")
float8_e4m3 = DataType("float8_e4m3")
float8_e5m2 = DataType("float8_e5m2")
float16 = DataType("float16")
bfloat16 = DataType("bfloat16")
tfloat32 = DataType("tfloat32")
float32 = DataType("float32")
float64 = DataType("float64")

BY_NAME = {name: value for name, value in list(globals().items()) if isinstance(value, DataType)}
__all__ = [
    "DataType",
    "PointerType",
    "as_dtype",
    "void_p",
    "boolean",
    "int1b",
    "int2b",
    "int3b",
    "int4b",
    "int5b",
    "int6b",
    "int7b",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint1b",
    "uint2b",
    "uint3b",
    "uint4b",
    "uint5b",
    "uint6b",
    "uint7b",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float3_e1m1",
    "float4_e2m1",
    "float5_e2m2",
    "float5_e3m1",
    "float6_e2m3",
    "float6_e3m2",
    "float6_e4m1",
    "float7_e2m4",
    "float7_e3m3",
    "float7_e4m2",
    "float7_e5m1",
    "float8_e4m3",
    "float8_e5m2",
    "float16",
    "bfloat16",
    "tfloat32",
    "float32",
    "float64",
]

# What NumPy, ml_dtypes and PyTorch call the dtypes whose elements they store as the kernels do.
_FOREIGN_NAMES = {"bool": "boolean", "float8_e4m3fn": "float8_e4m3", "float4_e2m1fn_x2": "float4_e2m1"}


def translate_name(foreign: str) -> str:
    """The name of a framework's dtype in the kernel language. For one that it lacks, a name that none has."""
    # ml_dtypes has a float8_e4m3 with infinities, which is not ours.
    return "float8_e4m3 with infinities" if foreign == "float8_e4m3" else _FOREIGN_NAMES.get(foreign, foreign)


def foreign_name(dtype: DataType) -> str:
    return next((name for name, own in _FOREIGN_NAMES.items() if own == dtype.name), dtype.name)


def as_dtype(dtype: Any) -> DataType:
    """Takes a dtype of tilusc, PyTorch, NumPy, CuPy or JAX, or the name of one."""
    if isinstance(dtype, DataType):
        return dtype
    name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")
    found = BY_NAME.get(name if isinstance(dtype, str) and name in BY_NAME else translate_name(name))
    if found is None:
        raise TypeError(f"{dtype!r} is not a dtype of the kernel language{did_you_mean(name, BY_NAME)}")
    return found


def __getattr__(name: str) -> DataType:
    """The short names, such as `f16` and `u4`."""
    if name[:1] in "fibut" and any(character.isdigit() for character in name):
        for dtype in BY_NAME.values():
            if dtype.short_name == name:
                return dtype
    raise AttributeError(f"tilusc has no attribute {name!r}{did_you_mean(name, BY_NAME)}")
