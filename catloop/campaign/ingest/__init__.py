"""Compare a file of results with the store, and record what is new."""
