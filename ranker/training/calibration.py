"""Platt scaling: a linear correction to a model's log odds, fitted on later data."""

import numpy as np

from feed_storage.records.ids import Mask
from ranker.scoring.model_text import Floats
from ranker.version import Calibration

# A prior for "no correction", worth about 20 examples, so that a rare action's few examples can't overfit the line.
_DOUBT = np.diag([5.0, 20.0])
# A slope of 0 or less would erase or reverse the model's order.
_LEAST_SLOPE = 0.05


def sigmoid(log_odds: Floats) -> Floats:
    probability: Floats = np.exp(-np.logaddexp(0, -log_odds))
    return probability


def calibrate(raw: Floats, offset: Floats, label: Mask) -> Calibration:
    """Platt's scaling. `offset` is the part of each example's log odds that isn't the model's to explain."""
    centre = float(raw.mean())
    inputs, start = np.stack([raw - centre, np.ones(len(raw))]), np.array([1.0, centre])
    line = start
    for _ in range(50):
        predicted = sigmoid(line @ inputs + offset)
        gradient = inputs @ (predicted - label) + _DOUBT @ (line - start)
        curvature = (inputs * predicted * (1 - predicted)) @ inputs.T + _DOUBT
        step = np.linalg.solve(curvature, gradient)
        line = line - step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-9:
            break
    slope = max(float(line[0]), _LEAST_SLOPE)
    return Calibration(slope, float(line[1]) - slope * centre)
