"""Monte Carlo studies: one row a run, streamed to a folder, and statistics of those rows.

`driver` hands ranges of runs to threads or to a `cluster`. Each becomes a part by `plan`, and is
kept by `folder`. A `Study` reads them, with the formulas of `statistics`.
"""
