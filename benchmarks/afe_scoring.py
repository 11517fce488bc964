"""The leave-one-out score of one subset, against scikit-learn's HuberRegressor, on one core."""

import warnings

import numpy as np
from sklearn.linear_model import HuberRegressor
from sklearn.model_selection import LeaveOneOut
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.common import afe_data, header, row, timed
from catloop import AFERegressor
from catloop.agents.afe.scoring import leave_one_out_mae, prepare

SUBSETS, REPEATS = 5, 50


def scikit_learn_score(features, y, epsilon=1.0):
    peer, features = (
        HuberRegressor(epsilon=epsilon, max_iter=5000),
        StandardScaler().fit_transform(features),
    )
    with warnings.catch_warnings(action="ignore"):
        errors = [
            peer.fit(features[a], y[a]).predict(features[b]) - y[b]
            for a, b in LeaveOneOut().split(y)
        ]
    return float(np.abs(errors).mean())


def compare(features, y, epsilon):
    """Seconds for ours and theirs, and the relative gap between the scores."""
    target = prepare(y, np.arange(len(y)), epsilon)
    score = leave_one_out_mae(features, target)
    ours = timed(lambda: [leave_one_out_mae(features, target) for _ in range(REPEATS)])[0] / REPEATS
    theirs, their_score = timed(scikit_learn_score, features, y, epsilon)
    return ours, theirs, abs(their_score / score - 1)


if __name__ == "__main__":
    header("Data", "ε", "catloop, µs", "scikit-learn, s", "Ratio", "Largest gap in score")
    for name in ("OCM 95", "OCM 171", "ETB", "TWC"):
        x, y = afe_data(name)
        # Subsets as a search meets them: grown greedily, not improved, and never given up early.
        subsets = [
            AFERegressor(members=1, effort=0, random_state=n).fit_transform(x, y)
            for n in range(SUBSETS)
        ]
        for epsilon in (1.0, 1.35):
            with threadpool_limits(1):
                ours, theirs, gaps = np.array([compare(each, y, epsilon) for each in subsets]).T
            ratio = f"{theirs.sum() / ours.sum():,.0f}×"
            row(name, epsilon, round(ours.mean() * 1e6), theirs.mean(), ratio, f"{gaps.max():.2%}")
