"""How activity becomes stored rows, and rows become features. No I/O: serving and training both call this.

Writing: `split` some `Events` into changes, and `apply` those of each view to its rows.
Reading: `select` some `FEATURES`, fetch the rows that are `needed` for a request, and `compute` its matrix.
"""

from feature_store.arithmetic.changes import Changes, split
from feature_store.arithmetic.computing import Selection, affinity, compute, engaged_posts, keys_by_view, needed, select
from feature_store.arithmetic.context import CONTEXT_PREFIX, context_features
from feature_store.arithmetic.events import Events
from feature_store.arithmetic.features import FEATURE_NAMES, FEATURES, Feature
from feature_store.arithmetic.folding import apply, by_view, fold, summed
from feature_store.arithmetic.schema import Field, Rows, View
from feature_store.arithmetic.views import VIEWER_AUTHOR, VIEWER_POSTS, VIEWS

__all__ = [
    "CONTEXT_PREFIX",
    "FEATURES",
    "FEATURE_NAMES",
    "VIEWER_AUTHOR",
    "VIEWER_POSTS",
    "VIEWS",
    "Changes",
    "Events",
    "Feature",
    "Field",
    "Rows",
    "Selection",
    "View",
    "affinity",
    "apply",
    "by_view",
    "compute",
    "context_features",
    "engaged_posts",
    "fold",
    "keys_by_view",
    "needed",
    "select",
    "split",
    "summed",
]
