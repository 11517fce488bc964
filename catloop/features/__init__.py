"""What models know about a candidate beyond its amounts."""
