"""What `challenge check` and `site check` found, in plain words."""

from typing import Any

from survarena.printing import table_text
from survarena_cohort.checks import TYPICAL_AUROC


def split_text(name: str, split: dict[str, Any], horizon: float) -> str:
    follow_up, survival = split["median_follow_up"], split["survival_at_horizon"]
    width = split["auroc_interval_width"]
    return (
        f"{name}: {split['patients']:,} patients, {split['events']:,} events; median follow-up "
        + ("not reached" if follow_up is None else f"{follow_up:.1f} months")
        + f".\n  At {horizon:g} months, "
        + ("survival is unknown" if survival is None else f"{survival:.0%} are event-free")
        + f": {split['cases']:,} cases, {split['controls']:,} controls, "
        f"{split['censored_early']:,} censored earlier."
        + (
            f"\n  An AUROC of {TYPICAL_AUROC} would have an interval about {width:.2f} wide."
            if width
            else ""
        )
    )


def read_text(findings: dict[str, Any]) -> str:
    steps = (f"Left out {step['rows']:,}: {step['reason']}." for step in findings["left_out"])
    return "\n".join([f"Read {findings['rows_read']:,} rows.", *steps])


def findings_text(findings: dict[str, Any]) -> str:
    horizon = findings["horizon_months"]
    features = [
        (f["name"], f["type"], f["missing"], f["training_auroc"] and f"{f['training_auroc']:.2f}")
        for f in findings["features"]
    ]
    blocks = [
        read_text(findings),
        "\n".join(split_text(name, split, horizon) for name, split in findings["splits"].items()),
        table_text(["Feature", "Type", "Missing", "Training AUROC"], features),
        "Each feature must be known at the time origin. One recorded during follow-up can look\n"
        "just like a good predictor, and no check can tell them apart.",
        "\n".join(
            f"{baseline['name']}: a linear model cross-validates at AUROC {baseline['auroc']:.2f}."
            for baseline in findings["cross_validated_baselines"]
        ),
        "\n".join(f"WARNING: {warning}" for warning in findings["warnings"]),
    ]
    return "\n\n".join(filter(None, blocks))
