"""A model and an instrument for catloop, from outside it."""
