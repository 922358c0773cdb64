"""The tables of a scenario. Each reads its keys and, once they are drawn, builds its kernel value.

The text under each key is its entry in docs/keys.md.
"""
