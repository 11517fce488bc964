"""What makes and measures a batch."""
