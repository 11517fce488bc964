"""Instruments whose samples are computed by jobs that outlive a step."""
