"""Confidence intervals and a sample ratio mismatch check that stay valid however often results are read.

Every metric is a ratio of two sums over viewers. An arm is represented only by its `Moments`, and any leading axes,
such as times, are carried through.
"""

from collections.abc import Sequence
from math import exp, lgamma, log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
# Sums over viewers of the products of their columns: (..., 3, strata, 3, strata).
Moments = Floats

ALPHA = 0.05
SPLIT_ALPHA = 0.001
# With fewer in an arm, its variance is a guess.
FEWEST_VIEWERS = 30

_TOP, _BOTTOM, _PRESENT = range(3)
# Intervals are narrowest, for their standard error, at this many sessions. They widen only slowly on either side.
_TUNED_SESSIONS = 2000
# The strength of the split check's prior: a fault is expected to skew shares as much as chance does in this many
# viewers.
_SPLIT_PRIOR = 400


class Comparison(NamedTuple):
    """NaN stands for what the data can't give."""

    value: Floats
    control: Floats
    low: Floats
    high: Floats
    lift_low: Floats
    lift_high: Floats
    standard_error: Floats


def moments(top: Floats, bottom: Floats, present: Floats) -> Moments:
    """Each argument is (..., viewers, strata), and is 0 where the viewer was not in the stratum."""
    columns = np.concatenate([top, bottom, present], axis=-1)
    strata = top.shape[-1]
    return (columns.swapaxes(-1, -2) @ columns).reshape(*top.shape[:-2], 3, strata, 3, strata)


def boundary(sessions: Floats, alpha: float) -> Floats:
    """How many standard errors wide each side of a normal-mixture confidence sequence is.

    Sessions are its clock, since evidence grows when viewers return as well as when new ones come.
    """
    time = np.maximum(sessions, 1) * (-2 * log(alpha) + log(1 - 2 * log(alpha))) / _TUNED_SESSIONS
    return np.sqrt((1 + 1 / time) * np.log((1 + time) / alpha**2))


@np.errstate(divide="ignore", invalid="ignore")
def plain_value(arm: Moments) -> Floats:
    """For an arm that has nothing to be compared with."""
    return np.asarray(_sums(arm, _TOP).sum(-1) / _sums(arm, _BOTTOM).sum(-1))


@np.errstate(divide="ignore", invalid="ignore")
def compare(variant: Moments, control: Moments, sessions: Floats, alpha: float) -> Comparison:
    """Both arms give each stratum the same weight, so a change of percentages can't pose as an effect."""
    sizes = [_sums(arm, _PRESENT) for arm in (variant, control)]
    weights = sizes[0] * sizes[1] / np.maximum(sizes[0] + sizes[1], 1)
    (value, own), (base, own_base) = (
        _estimate(arm, weights, size) for arm, size in zip((variant, control), sizes, strict=True)
    )
    pooled, pooled_base = (_estimate(variant + control, weights, size)[1] for size in sizes)
    # A small arm that has met none of the rare heavy viewers understates its own variance, and one that has met
    # one is understated by the pooled variance. The larger of the two is safe from both.
    use_pooled = pooled + pooled_base > own + own_base
    variance, base_variance = np.where(use_pooled, pooled, own), np.where(use_pooled, pooled_base, own_base)

    counted = np.minimum(*((_counted(arm) * (weights > 0)).sum(-1) for arm in (variant, control)))
    error = np.sqrt(variance + base_variance)
    error = np.where((counted >= FEWEST_VIEWERS) & (error > 1e-6 * np.abs(base)), error, np.nan)
    z = np.where(np.isnan(error), np.nan, boundary(sessions, alpha))

    # Fieller's interval for the ratio, which leaves out 1 exactly when that of the difference leaves out 0.
    square = np.where((base > 0) & (base**2 > z**2 * base_variance), base**2 - z**2 * base_variance, np.nan)
    root = np.sqrt((value * base) ** 2 - square * (value**2 - z**2 * variance))
    lifts = [(value * base + side * root) / square - 1 for side in (-1, 1)]
    return Comparison(value, base, value - base - z * error, value - base + z * error, lifts[0], lifts[1], error)


def growth_needed(difference: float, standard_error: float, sessions: float, alpha: float) -> float:
    """By what factor an experiment must grow for a difference of this size to stand clear of 0."""
    factors = np.geomspace(1.1, 1e6, 300)
    enough = boundary(sessions * factors, alpha) * standard_error < abs(difference) * np.sqrt(factors)
    return float(factors[enough.argmax() if enough.any() else -1])


def split_p_value(strata: Sequence[tuple[Sequence[int], Sequence[float]]]) -> float:
    """From each stratum's counts and expected shares, by a Dirichlet-multinomial likelihood ratio."""
    p_value = 1.0
    for number, (counts, shares) in enumerate(strata, 1):
        evidence = lgamma(_SPLIT_PRIOR) - lgamma(_SPLIT_PRIOR + sum(counts))
        for count, share in zip(counts, shares, strict=True):
            if share:
                evidence += lgamma(_SPLIT_PRIOR * share + count) - lgamma(_SPLIT_PRIOR * share) - count * log(share)
        # Strata get 1/2, 1/6, 1/12 ... of the error rate, which adds up to 1 however many follow.
        p_value = min(p_value, exp(min(0, log(number * (number + 1)) - evidence)))
    return p_value


def _sums(arm: Moments, column: int) -> Floats:
    return np.diagonal(arm[..., column, :, _PRESENT, :], axis1=-2, axis2=-1)


def _counted(arm: Moments) -> Floats:
    """The denominator's effective sample size, which is below the viewer count if it is uneven or often 0."""
    squares = np.diagonal(arm[..., _BOTTOM, :, _BOTTOM, :], axis1=-2, axis2=-1)
    return np.asarray(_sums(arm, _BOTTOM) ** 2 / np.maximum(squares, 1))


def _estimate(arm: Moments, weights: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """The ratio, and by the delta method its variance in a sample of these sizes, with the viewer as the unit."""
    present = np.maximum(_sums(arm, _PRESENT), 1)
    top, bottom = _sums(arm, _TOP) / present, _sums(arm, _BOTTOM) / present
    total = (weights * bottom).sum(-1, keepdims=True)
    ratio = (weights * top).sum(-1, keepdims=True) / total
    scale = weights / np.sqrt(present * np.maximum(sizes, 1)) / total
    residual = np.stack([scale, -ratio * scale, (ratio * bottom - top) * scale], axis=-2)
    return ratio[..., 0], np.maximum(np.einsum("...as,...asbt,...bt->...", residual, arm, residual), 0)
