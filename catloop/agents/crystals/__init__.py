"""Graph networks that predict one property of a whole structure."""
