"""Arrays in, statistics out. `board.score_entries` is the way in.

Nothing is imported here, so that code which needs only `Entry` or `Protocol` does not load numba.
"""
