from pathlib import Path

import numpy as np
import pytest

from catloop.agents.model import Posterior
from catloop.agents.models.design import SOURCE_GROUP, DesignOptions
from catloop.agents.models.regressors import Ridge
from catloop.agents.models.transfer import Transfer
from catloop.errors import DataError
from catloop.points import Points, Schema
from catloop.spaces.parameters.numeric import Numeric

TARGET_ROWS = 12
SOURCE_ROWS = 8


def mixtures(count, elements, *conditions):
    rng = np.random.default_rng(count)
    amounts = rng.uniform(0.1, 1, (count, len(elements)))
    settings = rng.uniform(200, 300, (count, len(conditions)))
    return Points(Schema.of(elements, *conditions), amounts, settings), rng.normal(9, 2, count)


def design_by(method, source_rows=SOURCE_ROWS):
    points, y = mixtures(TARGET_ROWS, ["Cu", "Zn", "Ni"], Numeric("temperature"))
    points.conditions[0] = np.nan
    transfer = Transfer("source.csv", "Ev", method=method) if method else None
    options = DesignOptions(("periodic",), transfer=transfer)
    model = Ridge(options, 0, Path(), lambda: mixtures(source_rows, ["Cu", "Ti"]))
    return model.new_design(points, y), points, y


@pytest.mark.parametrize("method", [None, "feature", "scale-after", "scale-before"])
def test_new_candidates_are_transformed_as_the_training_rows_were(method):
    design, points, y = design_by(method)
    assert np.allclose(design(points), design.matrix[:TARGET_ROWS])
    assert len(design.names) == len(design.spans) == design.matrix.shape[1]
    assert "loading" in design.names and design.names[-1] == "temperature"
    restored = design.in_units(Posterior(design.results[:TARGET_ROWS], np.ones(TARGET_ROWS)))
    assert np.allclose(restored.mean, y)


def test_scale_after_standardises_both_tables_together_and_scale_before_each_alone():
    after, _, _ = design_by("scale-after")
    before, _, _ = design_by("scale-before")
    is_source = after.groups == SOURCE_GROUP
    assert is_source.sum() == SOURCE_ROWS
    assert np.allclose(after.matrix.mean(axis=0), 0)
    assert not np.allclose(after.matrix[is_source].mean(axis=0), 0)
    for rows in (is_source, ~is_source):
        assert np.allclose(before.matrix[rows].mean(axis=0), 0)
        assert before.results[rows].std() == pytest.approx(1)


def test_a_descriptor_that_all_the_targets_elements_share_does_not_blow_up():
    design, _, _ = design_by("scale-before")
    is_source = design.groups == SOURCE_GROUP
    is_constant = np.ptp(design.matrix[~is_source], axis=0) < 1e-9
    assert is_constant[: len(design.descriptors.names)].any()
    assert np.abs(design.matrix).max() < 5


def test_too_small_a_source_is_refused():
    with pytest.raises(DataError, match="fewer than 5 materials"):
        design_by("feature", source_rows=4)
