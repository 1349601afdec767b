"""Reads the TOML files in which users declare experiments and feeds."""

import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from feed_storage.errors import Invalid

FILE_BYTES = 64 * 1024

_MOST_FAULTS = 5
_CAUSES = {"missing": "is required", "model_type": "must be a table", "dict_type": "must be a table"}


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


T = TypeVar("T", bound=Table)


def json_schema(table: type[Table]) -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **table.model_json_schema()}


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8") as file:
            return file.read(FILE_BYTES + 1)
    except OSError as error:
        raise Invalid(f"{path}: can't be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise Invalid(f"{path}: is not UTF-8, which TOML must be; save it as that") from error


def read_table(text: str, table: type[T], schema_command: str) -> T:
    """Its errors give the place and the cause of each mistake."""
    if len(text.encode()) > FILE_BYTES:
        raise Invalid(f"file: must be at most {FILE_BYTES} bytes")
    try:
        return table.model_validate(tomllib.loads(text.removeprefix("\ufeff")))
    except RecursionError:
        raise Invalid("file: nested too deeply") from None
    except ValidationError as error:
        causes = _CAUSES | {"extra_forbidden": f"not a known key; see `{schema_command}`"}
        faults = (
            f"{'.'.join(str(part)[:64] for part in fault['loc'])}: {causes.get(fault['type'], fault['msg'])}"
            for fault in error.errors()[:_MOST_FAULTS]
        )
        raise Invalid("; ".join(faults)) from None
    except ValueError as error:
        raise Invalid(f"file: not TOML: {error}") from None


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of an error's message, if a known name is much like this one."""
    return "".join(f"; did you mean {nearest}?" for nearest in get_close_matches(name[:64], list(known), n=1))
