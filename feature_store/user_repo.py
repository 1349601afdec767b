"""Opens a user's own Feast repository, and picks out of it what a model can read. Importing this loads Feast."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlparse

from feast import FeatureStore, FeatureView, Field
from feast.types import Bool, Float32, Float64, Int32, Int64, String

from feature_store.arithmetic import CONTEXT_PREFIX, FEATURE_NAMES
from feature_store.arithmetic.topics import PREFIXES
from feature_store.request import JOIN_KEYS
from feed_storage.errors import Invalid

_NUMERIC = (Bool, Int32, Int64, Float32, Float64)
_INTEGER_BITS: dict[object, int] = {Int32: 31, Int64: 63}
_RESERVED = {name.partition("__")[0] for name in (*FEATURE_NAMES, CONTEXT_PREFIX, *PREFIXES)}


@dataclass(frozen=True)
class Readable:
    view: FeatureView
    # In alphabetical order.
    keys: list[Field]
    # The numeric fields, by the names that a model gives them.
    fields: dict[str, Field]


def open_repo(repo: Path) -> FeatureStore:
    try:
        return FeatureStore(repo_path=str(repo.resolve()))
    except Exception as error:
        # Feast's own message can repeat the file's contents, passwords included.
        cause = "it has no feature_store.yaml" if isinstance(error, FileNotFoundError) else type(error).__name__
        raise Invalid(f"setting feature_repo: Feast can't open {repo} ({cause}); run `feast plan` there") from None


def registry_file(store: FeatureStore) -> Path | None:
    """None if the registry is not a local file."""
    registry = store.config.registry
    address = urlparse(registry.path)
    return store.repo_path / address.path if registry.registry_type == "file" and not address.scheme else None


def read_views(store: FeatureStore) -> tuple[list[Readable], dict[str, str]]:
    """The views that a model can read, and for each of the others, why it can't."""
    if (file := registry_file(store)) and not file.exists():
        # Feast would create one, perhaps over the one that `feast apply` is writing.
        return [], {}
    readable, refused = [], {}
    for view in store.registry.list_all_feature_views(store.project, allow_cache=False):
        if not isinstance(view, FeatureView):
            refused[view.name] = "only stored views can be read, not those computed on demand"
        elif cause := _fault(view):
            refused[view.name] = cause
        else:
            fields = {f"{view.name}__{field.name}": field for field in view.features if field.dtype in _NUMERIC}
            readable.append(Readable(view, sorted(view.entity_columns, key=lambda key: key.name), fields))
    return readable, refused


def as_key(key: Field, identifier: str) -> str | int | None:
    """The ID as a view with this join key holds it. None if it can have no row there, as `007` has among integers."""
    if key.dtype == String:
        return identifier or None
    try:
        number = int(identifier)
    except ValueError:
        return None
    return number if str(number) == identifier and number.bit_length() <= _INTEGER_BITS[key.dtype] else None


def _fault(view: FeatureView) -> str | None:
    keys = view.entity_columns
    if view.name in _RESERVED:
        return "its name is that of a built-in view: rename it"
    if not keys or any(key.name not in JOIN_KEYS or key.dtype not in (String, *_INTEGER_BITS) for key in keys):
        return f"its join keys must be strings or integers, and among {', '.join(JOIN_KEYS)}"
    if not view.online or not view.enabled:
        return "it is disabled, or not online"
    return None
