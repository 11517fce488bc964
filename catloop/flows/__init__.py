"""Prefect schedules, shows and asks. It holds nothing that a campaign needs.

Prefect reads its settings when it is imported, so `environment` must be applied first.
"""

from catloop.flows.environment import turn_telemetry_off

turn_telemetry_off()
