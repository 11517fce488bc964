"""Joins the agent, the instrument and the store. `Campaign` is the only door for other code.

docs/architecture.md follows one result through the modules of this package.
"""

from catloop.agents.evaluation.compare import ComparisonResult
from catloop.campaign.campaign import Campaign
from catloop.campaign.evaluation import BacktestView, ValidationView
from catloop.campaign.ingest.report import IngestReport
from catloop.campaign.step import Stage, StepReport
from catloop.campaign.views.log import LogEntry
from catloop.campaign.views.notices import Notice
from catloop.campaign.views.samples import BatchView, SampleView
from catloop.campaign.views.status import StatusView, WaitingOn

__all__ = [
    "BacktestView",
    "BatchView",
    "Campaign",
    "ComparisonResult",
    "IngestReport",
    "LogEntry",
    "Notice",
    "SampleView",
    "Stage",
    "StatusView",
    "StepReport",
    "ValidationView",
    "WaitingOn",
]
