"""Elements, formulas and units, and the descriptors that models compute from them."""
