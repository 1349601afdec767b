"""How activity becomes stored rows, and rows become features. No I/O: serving and training both call this.

Writing: read the rows that are `touched` by a batch, `fold` the batch in, and store what that returns.
Reading: `select` some `FEATURES`, fetch the rows that are `needed` for a request, and `compute` its matrix.
"""

from feature_store.arithmetic.computing import Selection, affinity, compute, needed, select
from feature_store.arithmetic.context import CONTEXT_PREFIX, context_features
from feature_store.arithmetic.features import FEATURE_NAMES, FEATURES, Feature
from feature_store.arithmetic.folding import fold, touched
from feature_store.arithmetic.schema import Field, Rows, View
from feature_store.arithmetic.views import VIEWER_AUTHOR, VIEWS

__all__ = [
    "CONTEXT_PREFIX",
    "FEATURES",
    "FEATURE_NAMES",
    "VIEWER_AUTHOR",
    "VIEWS",
    "Feature",
    "Field",
    "Rows",
    "Selection",
    "View",
    "affinity",
    "compute",
    "context_features",
    "fold",
    "needed",
    "select",
    "touched",
]
