"""What could be tried. Spaces are counted and streamed, never built."""
