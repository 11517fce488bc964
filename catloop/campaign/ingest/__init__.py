"""Compare a file of results with the store, and record what is new.

`results/` has already read the file into entries. Then `matching` finds each entry's sample,
`classification` says once what the entry is, and `recording` acts on that.
"""
