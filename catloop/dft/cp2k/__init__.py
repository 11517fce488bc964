"""CP2K: its inputs, and the verdict on its outputs."""
