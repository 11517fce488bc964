"""The inputs of a candidate. Each kind of input is one class in one file.

To add a kind of condition, subclass `Condition` in a new file here, or `Categorical` if its values
are names. Describe its keys in `spec/conditions.py`, and pair the two in
`spaces/kinds/__init__.py`.
"""
