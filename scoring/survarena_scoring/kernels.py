"""The metrics of one bootstrap replicate. The CPU and the GPU both run these bodies.

A replicate is `counts`, how often each row of the timeline was drawn. No branch or index depends
on it, so `counts`, `inverse`, `tree` and `out` may be one replicate's columns (a CUDA thread) or
`lanes.rows` views of many (a CPU). Kernels write numerators; `weigh` writes the denominators,
which all entries share and which are 0 where a metric is undefined.
"""

from typing import Any

from numba.extending import register_jitable

from survarena_scoring.timeline import Layout

# Rows of `out`, in the order of `protocol.METRICS`.
AUROC, AP, C_INDEX, C_INDEX_AT_HORIZON, UNO_C, BRIER, IBS = range(7)

# The concordance tree has 2**DIGIT children to a node. Every patient is inserted (one add a
# level) and only events are looked up, so a wide tree does less work than a binary one.
DIGIT = 4


@register_jitable
def weigh(cohort: Layout, counts: Any, inverse: Any, out: Any) -> None:
    """Estimate censoring by Kaplan-Meier, and total the weights.

    `inverse[row + 1 - controls]` becomes 1/G just before that row's time, and `inverse[0]`
    becomes 1/G(h-), the weight of a control.
    """
    remaining = 1.0 * cohort.patients
    weight = 1.0
    cases = 0.0
    for row in range(cohort.patients - 1, cohort.controls - 1, -1):
        inverse[row + 1 - cohort.controls] = weight
        after = remaining - counts[row]
        if cohort.event[row]:
            cases += counts[row] * weight
        else:
            # Where nobody remains, G is 0 and there is nobody left to weigh.
            weight *= max(remaining, 1.0) / max(after, 1.0)
        remaining = after
    inverse[0] = weight
    out[AUROC] = 2.0 * cases * remaining
    out[AP] = cases * (remaining / max(remaining, 1.0))
    # The weights add up to the cohort's size, unless G reached 0 and a patient's worth is lost.
    whole = max(cases + remaining * weight - cohort.patients + 0.5, 0.0)
    out[BRIER] = cohort.patients * (whole / max(whole, 0.25))
    out[IBS] = out[BRIER]

    later = 0.0
    late_pairs = 0.0
    case_pairs = 0.0
    uno_pairs = 0.0
    passed = 0
    for index in range(len(cohort.events)):
        row = cohort.events[index]
        while passed < cohort.outliving[index]:
            later += counts[passed]
            passed += 1
        pairs = 2.0 * counts[row] * later
        if row < cohort.controls:
            late_pairs += pairs
        else:
            weight = inverse[row + 1 - cohort.controls]
            case_pairs += pairs
            uno_pairs += pairs * weight * weight
    out[C_INDEX] = late_pairs + case_pairs
    out[C_INDEX_AT_HORIZON] = case_pairs
    out[UNO_C] = uno_pairs


@register_jitable
def discrimination(
    cohort: Layout, controls: Any, cases: Any, counts: Any, inverse: Any, out: Any
) -> None:
    """AUROC and AP, in one pass down the scores. `plans.ranked` describes the arguments."""
    true = 0.0
    false = 0.0
    step = 0.0
    discordant = 0.0
    precision = 0.0
    passed = 0
    for index in range(len(cases)):
        row = cases[index, 0]
        step += counts[row] * inverse[row + 1 - cohort.controls]
        if cases[index, 1] < 0:
            continue
        while passed < cases[index, 1]:
            false += counts[controls[passed]]
            passed += 1
        above = false
        while passed < cases[index, 2]:
            false += counts[controls[passed]]
            passed += 1
        true += step
        discordant += step * (above + false)
        # No weight is under 1, so the floor only turns 0/0 into 0.
        precision += step * true / max(true + false * inverse[0], 1.0)
        step = 0.0
    # Counting the wrong pairs spares a pass over the controls below the last case.
    out[AUROC] = discordant
    out[AP] = precision


@register_jitable
def _below(tree: Any, levels: Any, bucket: int) -> Any:
    """The count in all buckets below `bucket`."""
    total = 0.0
    for level in range(len(levels) - 1):
        for node in range(bucket >> DIGIT << DIGIT, bucket):
            total += tree[levels[level] + node]
        bucket >>= DIGIT
    return total


@register_jitable
def concordance(
    cohort: Layout,
    buckets: Any,
    bounds: Any,
    levels: Any,
    counts: Any,
    inverse: Any,
    tree: Any,
    out: Any,
) -> None:
    """The three C-indices, in one pass back through time. See `plans.bucketed`."""
    for node in range(levels[-1]):
        tree[node] = 0.0
    late = 0.0
    early = 0.0
    uno = 0.0
    passed = 0
    for index in range(len(cohort.events)):
        while passed < cohort.outliving[index]:
            count = counts[passed]
            bucket = buckets[passed]
            for level in range(len(levels) - 1):
                tree[levels[level] + (bucket >> (DIGIT * level))] += count
            passed += 1
        row = cohort.events[index]
        lower = _below(tree, levels, bounds[index, 0])
        twice = lower + lower
        if bounds[index, 1]:
            twice += tree[bounds[index, 0]]
        twice *= counts[row]
        if row < cohort.controls:
            late += twice
        else:
            weight = inverse[row + 1 - cohort.controls]
            early += twice
            uno += twice * weight * weight
    out[C_INDEX] = late + early
    out[C_INDEX_AT_HORIZON] = early
    out[UNO_C] = uno


@register_jitable
def squared_error(cohort: Layout, errors: Any, spans: Any, counts: Any, inverse: Any) -> Any:
    """The weighted sum behind the Brier score or its integral. See `plans.squared_errors`."""
    total = 0.0
    alive_in = len(spans)
    # Two rows at a time, so that each weight is read once for both.
    for row in range(0, cohort.patients, 2):
        other = min(row + 1, cohort.patients - 1)
        while alive_in and row >= cohort.controls + spans[alive_in - 1]:
            alive_in -= 1
        first = errors[row, 0] * inverse[max(row + 1 - cohort.controls, 0)]
        second = errors[other, 0] * inverse[max(other + 1 - cohort.controls, 0)]
        for span in range(alive_in):
            weight = inverse[spans[span]]
            first += errors[row, span + 1] * weight
            second += errors[other, span + 1] * weight
        total += counts[row] * first
        if other > row:
            total += counts[other] * second
    return total


@register_jitable
def score_entry(
    cohort: Layout, plan: Any, entry: int, counts: Any, inverse: Any, tree: Any, out: Any
) -> None:
    """Every metric that `plan` (a `plans.Plan`) holds arrays for."""
    if len(plan.cases):
        discrimination(cohort, plan.controls[entry], plan.cases[entry], counts, inverse, out)
    if len(plan.buckets):
        concordance(
            cohort, plan.buckets[entry], plan.bounds[entry], plan.levels, counts, inverse, tree, out
        )
    if len(plan.brier):
        out[BRIER] = squared_error(cohort, plan.brier[entry], plan.brier_spans, counts, inverse)
    if len(plan.ibs):
        out[IBS] = squared_error(cohort, plan.ibs[entry], plan.ibs_spans, counts, inverse)
