"""What an agent learns from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from catloop.arrays import Bools, Floats
from catloop.atomistic.structure import Frame
from catloop.points import Points


@dataclass(frozen=True)
class Observations:
    """The measured samples, one a row. Their order changes no proposal.

    Attributes:
        points: Each sample's inputs, as it was really made.
        values: For each objective, shape (rows,), in its unit; NaN where it was not measured.
        meets_limits: Which rows surely meet every limit. By default it follows from `values`.
        failed: Samples that gave no result, under the same schema.
        member_predictions: By objective and member of a blend, what was predicted for each row
            before it was measured; NaN where nothing was.
        frames: The frames of each candidate's jobs, by its ID, for models that read frames.
    """

    points: Points
    values: Mapping[str, Floats]
    meets_limits: Bools | None = None
    failed: Points | None = None
    member_predictions: Mapping[str, Mapping[str, Floats]] = field(default_factory=dict)
    frames: Mapping[str, Sequence[Frame]] = field(default_factory=dict)
