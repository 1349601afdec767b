import math

import numpy as np
import pytest

from ranker.evaluation import metrics


def test_ndcg_by_hand():
    sizes = np.array([3, 3, 12, 12])
    scores = np.array([3, 2, 1, 0, 0, 0, *range(12), *range(12)], float)
    relevant = np.array([0, 1, 1, 1, 0, 0, 1, 1, *[0] * 10, *[1] * 12], bool)
    second = 1 / math.log2(3)
    # In the second case all tie, and the relevant post is the oldest. In the third, both are past the tenth place.
    assert metrics.ndcg(scores, np.arange(30), relevant, sizes) == pytest.approx(
        [(second + 0.5) / (1 + second), 0.5, 0, 1]
    )


def test_auc_is_the_share_of_pairs_in_the_right_order():
    rng = np.random.default_rng(0)
    scores, label = rng.integers(0, 5, 200).astype(float), rng.random(200) < 0.3
    assert metrics.auc(scores, label) == pytest.approx((np.sign(scores[label, None] - scores[~label]).mean() + 1) / 2)


def test_the_interval_covers_the_truth_when_one_viewers_cases_are_alike():
    rng, viewers = np.random.default_rng(0), np.repeat(np.arange(40), 20)
    intervals = [metrics.interval(rng.normal(size=40)[viewers] + rng.normal(size=800), viewers) for _ in range(400)]
    assert 0.9 < np.mean([low < 0 < high for low, high in intervals]) < 0.98


def test_log_loss_and_calibration_error():
    predicted, label = np.repeat([0.25, 0.75], 20), np.tile([True, False], 20)
    assert metrics.log_loss(predicted, label) == pytest.approx(-math.log(0.25 * 0.75) / 2)
    assert metrics.calibration_error(predicted, label) == pytest.approx(0.25)
