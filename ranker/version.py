"""A model version: one LightGBM model for each head, the weights that combine them, and a manifest."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Struct

from feed_storage.errors import Invalid, NotAllowed
from feed_storage.records.reactions import normal_kind

FORMAT = 1
# `UPGRADES[N]` turns the fields of a manifest of format N into those of format N + 1, when it is read.
UPGRADES: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {}
MANIFEST = "manifest.json"
DEFAULT_WEIGHTS = {"like": 1.0, "reply": 3.0, "repost": 2.0, "click": 0.25, "dwell": 0.5, "hide": -5.0}
MOST_HEADS = 32
MOST_BLEND = 2
MOST_BYTES = 128 * 1024 * 1024
MOST_MANIFEST_BYTES = 1024 * 1024
# A line in the header of a model whose calibration is in its manifest. LightGBM skips it, and `model add` refuses it.
CALIBRATED = "\ncalibrated_by_homefeed\n"
USE_IMPORT = (
    "`homefeed train` made it, and its scores are wrong without the calibration in its manifest; "
    "bring the whole version with `homefeed model import`, from its folder or from a file of `model export`"
)

_PIECE_BYTES = 1024 * 1024
_VERSION_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
# Limits on a manifest from elsewhere. A larger factor could make scores overflow.
_LARGEST_FACTOR = 1e12
_DEEPEST_FACTS = 16
_END_OF_YEAR_9999 = 253_402_300_800_000
_HEAD_NAME = re.compile(r"[a-z][a-z0-9_]{0,63}")


class Calibration(Struct, frozen=True):
    """A head's raw score (for a probability, its log odds) becomes `slope * raw + intercept`."""

    slope: float = 1.0
    intercept: float = 0.0


class Head(Struct, frozen=True):
    weight: float
    sha256: str
    calibration: Calibration = Calibration()


class Manifest(Struct, frozen=True):
    format: int
    heads: dict[str, Head]
    # What the heads read between them, each with the type that it had when the version was made.
    features: dict[str, str]
    # Unix milliseconds. Only data after this is fair for evaluating the version.
    trained_until: int | None = None
    # Whatever its maker wants remembered about the training.
    facts: dict[str, Any] = {}
    # The weight of each signal in the cheap score, which chooses the posts that the heads score. A version without any
    # has the default weights.
    first_stage: dict[str, float] = {}
    # The ranked posts are put in the order of their score times e to the power of this times their cheap score.
    first_stage_blend: Annotated[float, msgspec.Meta(ge=0, le=MOST_BLEND)] = 0.0


class _ReadFacts(Struct):
    """The facts that an evaluation or the console reads."""

    source: Literal["log", "impressions", "replay"] = "log"
    feed: str = ""
    cases: int = 0
    position_effects: dict[str, list[float]] = {}


@dataclass(frozen=True)
class Version:
    name: str
    manifest: Manifest
    # Each head's model, in LightGBM's text format.
    models: Mapping[str, str]

    @property
    def weights(self) -> dict[str, float]:
        return {name: head.weight for name, head in self.manifest.heads.items()}


def check_version_name(name: str) -> str:
    if not _VERSION_NAME.fullmatch(name):
        raise Invalid("name: must be a letter or digit, then up to 63 letters, digits, dots, dashes or underscores")
    return name


def check_heads(heads: Collection[str]) -> None:
    if not 1 <= len(heads) <= MOST_HEADS:
        raise Invalid(f"heads: a version has 1 to {MOST_HEADS} heads, not {len(heads)}")
    if not all(_HEAD_NAME.fullmatch(head) or (head and normal_kind(head) == head) for head in heads):
        raise Invalid(
            "heads: a name must be a lower-case letter, then up to 63 such letters, digits or underscores;"
            " or a kind of reaction, spelled as responses spell it"
        )


def check_weights(weights: Mapping[str, float], heads: Mapping[str, object]) -> None:
    for head, weight in weights.items():
        if head not in heads:
            raise Invalid(f"weights: there is no head {head[:64]!r}; the heads are {', '.join(heads)}")
        if not math.isfinite(weight):
            raise Invalid(f"weights: the weight of {head} must be a finite number")


def new_version(
    name: str,
    models: Mapping[str, str],
    features: Mapping[str, str],
    *,
    weights: Mapping[str, float] | None = None,
    calibrations: Mapping[str, Calibration] | None = None,
    trained_until: int | None = None,
    facts: Mapping[str, Any] | None = None,
) -> Version:
    """`features` gives the type of each feature that a head names. A head without a weight takes its default."""
    check_version_name(name)
    check_heads(models)
    check_weights(weights or {}, models)
    weights = {**DEFAULT_WEIGHTS, **(weights or {})}
    if unweighted := [head for head in models if head not in weights]:
        raise Invalid(f"weights: {unweighted[0]} has no default weight; give one, as in --weight {unweighted[0]}=1")
    calibrations = calibrations or {}
    models = {
        head: text.replace("\n", CALIBRATED, 1) if head in calibrations else text for head, text in models.items()
    }
    heads = {
        head: Head(float(weights[head]), _digest(model.encode()), calibrations.get(head, Calibration()))
        for head, model in sorted(models.items())
    }
    return Version(name, Manifest(FORMAT, heads, dict(features), trained_until, dict(facts or {})), dict(models))


def head_file(head: str) -> str:
    return f"{head}.txt"


def to_files(version: Version) -> dict[str, bytes]:
    files = {head_file(head): model.encode() for head, model in version.models.items()}
    return files | {MANIFEST: msgspec.json.format(msgspec.json.encode(version.manifest)) + b"\n"}


def in_pieces(files: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """Each head's file in pieces that fit a message. An empty file has one."""
    for head, content in files.items():
        for start in range(0, len(content) or 1, _PIECE_BYTES):
            yield head, content[start : start + _PIECE_BYTES]


def read_manifest(name: str, content: bytes | None) -> Manifest:
    try:
        fields = msgspec.json.decode(content or b"", type=dict[str, Any])
        if (found := msgspec.convert(fields.get("format"), Annotated[int, msgspec.Meta(ge=1)])) > FORMAT:
            raise NotAllowed(
                f"version {name}: its format is {found}, and this release of homefeed reads {FORMAT}: upgrade homefeed"
            )
        for older in range(found, FORMAT):
            fields = UPGRADES[older](fields)
        return msgspec.convert(fields | {"format": FORMAT}, Manifest)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise NotAllowed(f"version {name}: its {MANIFEST} is missing or damaged ({error})") from error


def read_foreign_manifest(content: bytes) -> Manifest:
    """For a version that is being imported, whose manifest anybody may have written."""
    if len(content) > MOST_MANIFEST_BYTES:
        raise Invalid(f"manifest: is over the limit of {MOST_MANIFEST_BYTES:,} bytes")
    try:
        manifest = read_manifest("to import", content)
        msgspec.convert(manifest.facts, _ReadFacts)
    except NotAllowed as error:
        raise Invalid(str(error)) from error
    except msgspec.ValidationError as error:
        raise Invalid(f"manifest: its facts are damaged ({error})") from error
    check_heads(manifest.heads)
    factors = list(manifest.first_stage.values())
    for head in manifest.heads.values():
        factors += head.weight, head.calibration.slope, head.calibration.intercept
    if max(map(abs, factors)) > _LARGEST_FACTOR:
        raise Invalid(f"manifest: a weight or calibration is beyond ±{_LARGEST_FACTOR:g}")
    if not 0 <= (manifest.trained_until or 0) < _END_OF_YEAR_9999:
        raise Invalid("manifest: trained_until is not a time in Unix milliseconds")
    if _is_deeper(manifest.facts, _DEEPEST_FACTS):
        raise Invalid(f"manifest: its facts are nested over {_DEEPEST_FACTS} deep")
    return manifest


def _is_deeper(value: object, levels: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels < 0 or any(_is_deeper(each, levels - 1) for each in inner)


def from_files(name: str, manifest: Manifest, files: Mapping[str, bytes | None]) -> Version:
    """LightGBM aborts the process on a damaged model, so none gets past its checksum."""
    models = {}
    for head, described in manifest.heads.items():
        content = files.get(head_file(head))
        if content is None or _digest(content) != described.sha256:
            raise NotAllowed(f"version {name}: its {head_file(head)} is missing or damaged; add the version again")
        models[head] = content.decode()
    return Version(name, manifest, models)


def write_directory(version: Version, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for file, content in to_files(version).items():
        (directory / file).write_bytes(content)


def is_calibrated_beside(path: Path, model: bytes) -> bool:
    """Whether a manifest beside the model's file calibrates it. The files of release 0.1.0 don't say so themselves."""
    try:
        heads = read_manifest("", path.with_name(MANIFEST).read_bytes()).heads.values()
    except (OSError, NotAllowed):
        return False
    digest = _digest(model)
    return any(head.sha256 == digest and head.calibration != Calibration() for head in heads)


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()
