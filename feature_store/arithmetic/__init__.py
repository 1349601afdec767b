"""How activity becomes stored rows, and rows become features. No I/O: serving and training both call this.

Writing: read the rows that are `touched` by a batch, `fold` the batch in, and store what that returns.
Reading: fetch the rows that are `needed` by a request, and `compute` its matrix, whose columns are `FEATURES`.
"""

from feature_store.arithmetic.computing import affinity, compile_now, compute, needed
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
    "View",
    "affinity",
    "compile_now",
    "compute",
    "context_features",
    "fold",
    "needed",
    "touched",
]
