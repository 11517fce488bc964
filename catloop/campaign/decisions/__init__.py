"""What a person decides. Each decision records who made it, when and why."""
