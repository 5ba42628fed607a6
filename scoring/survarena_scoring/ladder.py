"""Feedback on a validation split that cannot be mined for its outcomes (Blum and Hardt 2015)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from survarena_scoring.board import replicate_values
from survarena_scoring.entry import Entry, Flags, Floats
from survarena_scoring.intervals import figure, spread
from survarena_scoring.protocol import ROUNDING, Protocol, direction
from survarena_scoring.timeline import Timeline

SMALLEST_STEP = 0.01


def climb(
    time: Floats, event: Flags, entries: Sequence[Entry], protocol: Protocol
) -> tuple[int, float | None]:
    """Which of a team's entries, oldest first, holds its shown score; and that entry's value.

    A later entry takes over only if it is better on the primary metric by more than one standard
    error of the paired difference, and by at least `SMALLEST_STEP`.
    """
    metric = protocol.ranking[0]
    timeline = Timeline(time, event, protocol.horizon, protocol.method)
    values = replicate_values(timeline, entries, replace(protocol, metrics=(metric,)))[:, 0]
    leader = 0
    for challenger in range(1, len(entries)):
        gain = direction(metric) * (values[challenger] - values[leader])
        clear = gain[0] >= SMALLEST_STEP - ROUNDING and gain[0] > spread(gain[None, 1:]).se[0]
        if clear or np.isnan(values[leader, 0]):
            leader = challenger
    return leader, figure(values[leader, 0])
