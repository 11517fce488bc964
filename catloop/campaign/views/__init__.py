"""The store as people and programs read it. Nothing here changes a result."""
