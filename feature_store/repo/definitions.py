"""A Feast feature view for each group of features that the arithmetic declares."""

from collections import defaultdict

from feast import Entity, FeatureView, Field, ValueType
from feast.types import Float32, Int64, String

from feature_store.arithmetic import FEATURES

VIEWER = Entity(name="viewer", join_keys=["viewer_id"], value_type=ValueType.STRING)
AUTHOR = Entity(name="author", join_keys=["author_id"], value_type=ValueType.STRING)
POST = Entity(name="post", join_keys=["post_id"], value_type=ValueType.INT64)

# Every other view has features that depend both on who is looking and on the post.
_ENTITIES = {"post_stats": [POST], "conversation": [POST], "author_stats": [AUTHOR]}


def _views() -> list[FeatureView]:
    fields = defaultdict(list)
    for feature in FEATURES:
        view, _, name = feature.name.partition("__")
        fields[view].append(Field(name=name, dtype=Float32, description=feature.description))
    views = []
    for view, features in fields.items():
        entities = _ENTITIES.get(view, [VIEWER, POST])
        keys = [Field(name=entity.join_key, dtype=Int64 if entity is POST else String) for entity in entities]
        views.append(FeatureView(name=view, entities=entities, schema=[*keys, *features], source=None))
    return views


ENTITIES = [VIEWER, AUTHOR, POST]
VIEWS = _views()
