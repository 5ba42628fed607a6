"""Sites' findings and results as plain text."""

from survarena.printing import estimate_text, table_text
from survarena_scoring.protocol import LABELS
from survarena_scoring.rows import Row

_SHOWN = ("auroc", "ap", "c_index")


def findings_text(findings: Row) -> str:
    from survarena.findings import read_text, split_text

    blocks = [
        read_text(findings),
        split_text("Cohort", findings["cohort"], findings["horizon_months"]),
    ]
    return "\n".join([*blocks, *(f"WARNING: {warning}" for warning in findings["warnings"])])


def entries_text(entries: list[Row]) -> str:
    rows = [
        [entry["name"], *(estimate_text(entry["metrics"][metric]) for metric in _SHOWN)]
        if entry["metrics"]
        else [entry["name"], f"{entry['status']}: {entry['cause']}", "", ""]
        for entry in entries
    ]
    return table_text(["Entry", *(LABELS[metric] for metric in _SHOWN)], rows)


def results_text(results: Row) -> str:
    metric, blocks = results["protocol"]["primary_metric"], []
    for site in results["sites"]:
        title = f"{site['name']}: {site['patients']:,} patients" + ", not released" * (
            not site["released"]
        )
        blocks.append("\n".join([title, *site["notices"], entries_text(site["entries"])]))
    pooled = [
        [e["name"], *map(estimate_text, (found["internal"], pool)), f"{pool['i2']:.0%}"]
        for e in results["entries"]
        if (pool := (found := e["metrics"][metric])["pooled"])
    ]
    if pooled:
        blocks.append(
            table_text(["Entry", f"Test {LABELS[metric]}", "Pooled over sites", "I²"], pooled)
        )
    return "\n\n".join(blocks) or "There are no results that you may see."
