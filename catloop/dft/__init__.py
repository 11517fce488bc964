"""Electronic-structure codes: their inputs and outputs, whatever machine runs them."""
