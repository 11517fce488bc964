"""What all neural networks share: one trainer, and one way to save."""
