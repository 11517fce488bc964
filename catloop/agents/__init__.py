"""Models, their honest validation, and the rules that pick a batch."""
