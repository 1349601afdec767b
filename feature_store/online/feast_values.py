"""Between Feast's protobuf values and the numbers of a packed row."""

from math import isnan, nan
from typing import Any

from feast import Field
from feast.protos.feast.types.EntityKey_pb2 import EntityKey
from feast.protos.feast.types.Value_pb2 import Value
from feast.types import Bool, Float32, Float64, Int32, Int64, String

from feature_store.online.user_rows import Ids, Slot

_KINDS: dict[Any, tuple[str, type]] = {
    Bool: ("bool_val", bool),
    Int32: ("int32_val", int),
    Int64: ("int64_val", int),
    Float32: ("float_val", float),
    Float64: ("double_val", float),
    String: ("string_val", str),
}
_NUMERIC = {kind for kind, held_as in _KINDS.values() if held_as is not str}


def slot_of(field: Field) -> Slot:
    return field.name, str(field.dtype)


def number_of(value: Value | None) -> float:
    """NaN unless it is a number."""
    kind = value.WhichOneof("val") if value else None
    return float(getattr(value, kind)) if kind and kind in _NUMERIC else nan


def fits_a_number(value: Value) -> bool:
    kind = value.WhichOneof("val")
    return kind is None or (kind in _NUMERIC and abs(value.int64_val) <= 2**53)


def value_of(field: Field, held: float | str) -> Value:
    if isinstance(held, float) and isnan(held):
        return Value()
    kind, held_as = _KINDS[field.dtype]
    return Value(**{kind: held_as(held)})


def named_ids(key: EntityKey) -> dict[str, str]:
    values = (str(getattr(value, value.WhichOneof("val") or "string_val")) for value in key.entity_values)
    return dict(zip(key.join_keys, values, strict=True))


def ids_of(key: EntityKey) -> Ids:
    return tuple(identifier for _, identifier in sorted(named_ids(key).items()))
