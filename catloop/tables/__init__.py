"""Reading and writing tables as people really save them."""
