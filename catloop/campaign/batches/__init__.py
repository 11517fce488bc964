"""Turn the agent's picks into a batch: add repeats and references, and record it."""
