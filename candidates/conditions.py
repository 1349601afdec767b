"""Conditions on what a post is about. They are data: each compares one property of the post with fixed values."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import inf, prod
from typing import Any

from feed_storage.records.fields import as_category, as_number, attributes_of
from feed_storage.records.media import MediaKind
from feed_storage.records.posts import Post

# The properties that every post has. Any other key is a field of its attributes.
LANGUAGE, TAGS, MEDIA = BUILT_IN_KEYS = "language", "tags", "media"


@dataclass(frozen=True, slots=True)
class AnyOf:
    key: str
    values: frozenset[str]
    # It is then met by a post that has none of the values, or an unknown one.
    is_negated: bool = False

    def is_met(self, post: Post, attributes: Mapping[str, Any]) -> bool:
        return self.values.isdisjoint(_values(self.key, post, attributes)) == self.is_negated


@dataclass(frozen=True, slots=True)
class Between:
    """Both ends are included. An unknown value is in no range."""

    key: str
    lowest: float = -inf
    highest: float = inf

    def is_met(self, post: Post, attributes: Mapping[str, Any]) -> bool:
        number = as_number(attributes.get(self.key))
        return number is not None and self.lowest <= number <= self.highest


Conditions = Sequence[AnyOf | Between]


@dataclass(frozen=True, slots=True)
class Boost:
    where: Conditions
    factor: float


def meets(post: Post, conditions: Conditions) -> bool:
    return _meets(post, attributes_of(post), conditions)


def met_by(post: Post, by_name: Mapping[str, Conditions]) -> set[str]:
    """The names of the sets of conditions that the post meets."""
    attributes = attributes_of(post)
    return {name for name, conditions in by_name.items() if _meets(post, attributes, conditions)}


def factor_of(post: Post, conditions: Conditions, boosts: Sequence[Boost]) -> float:
    """0 for a post that fails the conditions, and otherwise the product of the boosts that apply to it."""
    attributes = attributes_of(post)
    if not _meets(post, attributes, conditions):
        return 0
    return prod(boost.factor for boost in boosts if _meets(post, attributes, boost.where))


def _meets(post: Post, attributes: Mapping[str, Any], conditions: Conditions) -> bool:
    return all(condition.is_met(post, attributes) for condition in conditions)


def _values(key: str, post: Post, attributes: Mapping[str, Any]) -> Collection[str | None]:
    if key == LANGUAGE:
        # A post in zh-Hant-TW is also in zh-Hant and in zh.
        subtags = post.language.split("-")
        return ["-".join(subtags[:count]) for count in range(1, len(subtags) + 1)]
    if key == TAGS:
        return post.tags
    if key == MEDIA:
        return ["image" if media.kind == MediaKind.IMAGE else "video" for media in post.media]
    return [as_category(attributes.get(key))]
