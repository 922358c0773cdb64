"""From a scenario's text to the values that the engine takes.

text → `source` → `schema` and `tables` (checked, in SI) → `draws` → `prepare` (as kernel values).
"""
