"""Whether the features that a model names can be read."""

from collections.abc import Iterable
from difflib import get_close_matches

from feature_store.online import OnlineFeatures
from feed_storage.errors import Invalid, NotAllowed
from ranker.version import Version


def feature_types(names: Iterable[str], online: OnlineFeatures) -> dict[str, str]:
    types = {}
    for name in names:
        if not (listing := online.listing(name)):
            raise Invalid(f"it reads the unknown feature {name[:200]!r}; {_advice(name[:200], online)}")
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


def _advice(name: str, online: OnlineFeatures) -> str:
    if name.startswith("Column_"):
        return "train with `feature_name=` set to names from `homefeed features list`"
    [nearest] = get_close_matches(name, online.catalog(), n=1, cutoff=0)
    return f"the nearest is {nearest!r}, and `homefeed features list` shows them all"
