"""Measures of an order and of a probability."""

import numpy as np

from feed_storage.records.ids import Ints, Mask
from ranker.scoring.model_text import Floats, starts

TOP = 10
CALIBRATION_BINS = 10

_Z_95 = 1.96


def ranks(scores: Floats, posts: Ints, sizes: Ints) -> Ints:
    """Each row's rank within its case, from 0. A tie goes to the newer post."""
    order = np.lexsort((-posts, -scores, np.repeat(np.arange(len(sizes)), sizes)))
    ranks = np.empty(len(scores), np.int64)
    ranks[order] = np.arange(len(scores)) - np.repeat(starts(sizes), sizes)
    return ranks


def ndcg(scores: Floats, posts: Ints, relevant: Mask, sizes: Ints) -> Floats:
    """NDCG@10 for each case. Every case must have a relevant post."""
    discounts = 1 / np.log2(np.arange(TOP) + 2)
    gains = relevant * np.append(discounts, 0).take(ranks(scores, posts, sizes), mode="clip")
    counts = np.add.reduceat(relevant.astype(np.int64), starts(sizes))
    result: Floats = np.add.reduceat(gains, starts(sizes)) / discounts.cumsum().take(counts - 1, mode="clip")
    return result


def interval(values: Floats, viewers: Ints) -> list[float]:
    """The mean's 95% interval, with standard errors clustered by viewer, since one viewer's cases are correlated."""
    totals = np.bincount(np.unique(viewers, return_inverse=True)[1], values - values.mean())
    if len(totals) < 2:
        totals = values - values.mean()
    error = np.sqrt((totals**2).sum() * len(totals) / (len(totals) - 1)) / len(values) if len(totals) > 1 else 1.0
    return [float(values.mean() - _Z_95 * error), float(values.mean() + _Z_95 * error)]


def auc(scores: Floats, label: Mask) -> float:
    """The chance that a positive outscores a negative, a tie being half."""
    negatives, positives = np.sort(scores[~label]), scores[label]
    below = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(below.mean() / 2 / len(negatives))


def log_loss(predicted: Floats, label: Mask) -> float:
    return float(-np.log(np.maximum(np.where(label, predicted, 1 - predicted), 1e-15)).mean())


def calibration_error(predicted: Floats, label: Mask) -> float:
    """The mean gap between prediction and rate, over ten equal groups from the least likely to the most."""
    groups = np.array_split((predicted - label)[predicted.argsort(kind="stable")], CALIBRATION_BINS)
    return float(sum(abs(group.sum()) for group in groups) / len(label))
