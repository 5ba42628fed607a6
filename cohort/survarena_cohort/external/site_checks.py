"""What `site check` reports, and what stops a run."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from survarena_cohort.checks import A_LIFETIME, describe_split
from survarena_cohort.external.brief import Brief
from survarena_cohort.external.report import FEWEST_EVENTS, FEWEST_PATIENTS, differences
from survarena_cohort.external.site_file import SiteFile
from survarena_cohort.reading import Reading
from survarena_scoring.disclosure import SMALL_CELL
from survarena_scoring.entry import Flags, Floats


def _far(values: Floats, quantiles: list[float]) -> Flags:
    low, high = quantiles[0], quantiles[-1]
    width = (high - low) or max(abs(high), 1)
    return (values > high + 2 * width) | (values < (low / 4 if low > 0 else low - 2 * width))


def _too_few(counts: dict[str, Any], horizon: float) -> Iterator[str]:
    if counts["patients"] < FEWEST_PATIENTS or counts["events"] < FEWEST_EVENTS:
        yield (
            "the cohort has {patients} patients and {events} events".format(**counts)
            + f"; with under {FEWEST_PATIENTS} and {FEWEST_EVENTS}, its figures tell of individuals"
        )
    elif min(counts["cases"], counts["controls"]) < SMALL_CELL:
        yield (
            "the cohort has {cases} cases and {controls} controls".format(**counts)
            + f" at {horizon:g} months, and needs {SMALL_CELL} of each; check the time `unit`"
        )


def check_site(site: SiteFile, brief: Brief, reading: Reading) -> dict[str, Any]:
    """For the site's own eyes: it holds small counts."""
    cohort, horizon = reading.cohort, brief.protocol.horizon
    counts = describe_split(cohort, horizon)
    warnings = [*reading.warnings, *differences(brief, site.endpoint, site.origin)]
    refusals = list(_too_few(counts, horizon))
    typical, usual = float(np.median(cohort.time)), brief.follow_up[2]
    follow_up = f"the median time is {typical:.3g} months, and {usual:g} in training"
    if cohort.time.max() > A_LIFETIME or (usual and typical > 12 * usual):
        refusals.append(f"{follow_up}; check the time `unit`")
    elif not usual / 4 <= typical <= 4 * usual:
        warnings.append(f"{follow_up}; check the time `unit`")
    for name, feature in site.data.described.items():
        values, expected = cohort.features[name].dropna(), brief.features[name]
        if not len(values):
            refusals.append(f"feature {name} is blank for everyone; list it under `absent`")
        elif expected.quantiles and (far := _far(values.to_numpy(), expected.quantiles).sum()):
            low, *_, high = expected.quantiles
            problem = (
                f"feature {name}: {far:,} of {len(values):,} values lie far outside the training "
                f"range. The median is {values.median():.3g} here, and nine in ten training "
                f"patients have {low:g} to {high:g} {expected.unit or ''}".strip()
            )
            if 2 * far > len(values) and not feature.intended:
                refusals.append(f"{problem}. Give its `unit` or `scale`, or `intended: true`")
            else:
                warnings.append(problem)
    for name in site.absent:
        fill = brief.features[name].fill
        filled = "left blank" if fill is None else f"filled with {fill}"
        warnings.append(f"{name} is absent, so it is {filled} and the results are marked partial")
    if brief.images and not site.data.images:
        warnings.append("without `images`, containers and baselines that read them are not run")
    return {
        "challenge": brief.challenge,
        "horizon_months": horizon,
        "rows_read": reading.rows_read,
        "left_out": [{"reason": reason, "rows": rows} for reason, rows in reading.left_out],
        "cohort": counts,
        "warnings": warnings,
        "refusals": refusals,
    }
