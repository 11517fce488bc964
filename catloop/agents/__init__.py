"""What to try next. `agent.Agent` joins models, their calibration and a rule that picks a batch.

Everything here works on arrays. Nothing here knows of the store, the settings file or a lab.
"""
