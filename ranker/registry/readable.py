"""Whether the features that a model names can be read."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from feature_store.online import Listing, OnlineFeatures
from feature_store.online.catalog import TOPIC
from feed_storage.errors import Invalid, NotAllowed
from ranker.version import Version


def feature_types(names: Iterable[str], online: OnlineFeatures, catalog: Mapping[str, Listing]) -> dict[str, str]:
    """For a new version, whose fields must be declared: a misspelt one would be read as unknown for ever."""
    types = {}
    for name in names:
        if not (listing := online.listing(name)) or (listing is TOPIC and name not in catalog):
            raise Invalid(f"it reads the unknown feature {name[:200]!r}; {_advice(name[:200], catalog)}")
        types[name] = listing.type
    return types


def check_still_readable(version: Version, online: OnlineFeatures) -> None:
    for name, then in version.manifest.features.items():
        if not (listing := online.listing(name)):
            raise NotAllowed(
                f"version {version.name}: its feature {name} no longer exists; restore it, "
                "set HOMEFEED_FEATURE_REPO to the repository that has it, or retrain"
            )
        if listing.type != then:
            raise NotAllowed(
                f"version {version.name}: its feature {name} was {then} and is now {listing.type}; "
                "change it back, or retrain"
            )


def _advice(name: str, catalog: Mapping[str, Listing]) -> str:
    if name.startswith("Column_"):
        return "train with `feature_name=` set to names from `homefeed features list`"
    [nearest] = get_close_matches(name, catalog, n=1, cutoff=0)
    return f"the nearest is {nearest!r}, and `homefeed features list` shows them all"
