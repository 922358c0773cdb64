"""Scenarios, and the runs that they describe.

text → `source` → `schema` and `parts` (checked, in SI) → `draws` → `setup` (as kernel values) →
`flight`.
"""
