"""Results as plain text, for a terminal or a notebook."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size

from survarena_scoring.protocol import LABELS, direction

Row = dict[str, Any]


def plain(text: object) -> str:
    """Other people's text, without the characters that would drive a terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else "?" for c in str(text))


def table_text(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Padded here, since Rich's tables take seconds to lay out a thousand entries."""
    texts = (
        ["-" if cell is None else " ".join(plain(cell).split()) for cell in row] for row in rows
    )
    lines = [list(headings), *texts]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(set_cell_size, line, widths)).rstrip() for line in lines)


def audit_text(events: list[Row]) -> str:
    rows = [(event["at"][:19], event["user"], event["action"]) for event in events]
    return table_text(["When (UTC)", "Who", "What"], rows)


def estimate_text(found: Row, decimals: int = 3) -> str | None:
    if found["value"] is None:
        return None
    value, low, high = (f"{found[key] or 0:.{decimals}f}" for key in ("value", "low", "high"))
    return value if found["low"] is None else f"{value} ({low} to {high})"


def p_text(p: float | None) -> str | None:
    return None if p is None else "<=0.001" if p <= 0.001 else f"{p:.3f}"


def _comparisons_text(board: Row, metric: str) -> list[str]:
    def verdict(row: Row) -> str:
        if not (row["significant"] and row["difference"]):
            return ""
        return "better" if direction(metric) * row["difference"] > 0 else "worse"

    rows = [
        (
            row["entry"],
            row["against"],
            estimate_text({**row, "value": row["difference"]}),
            *map(p_text, (row["p"], row["q"])),
            verdict(row),
        )
        for row in board["comparisons"]
        if row["metric"] == metric
    ]
    headings = ["Entry", "Against", f"Difference in {LABELS[metric]}", "p", "q", ""]
    return [table_text(headings, rows)] if rows else []


def _analyses_text(entries: list[Row]) -> list[str]:
    analysed = [(entry["name"], entry["analyses"]) for entry in entries if "analyses" in entry]
    summaries, dependence, subgroups = [], [], []
    for name, found in analysed:
        calibration, ratio = found["calibration"], found["risk_groups"]["hazard_ratio"]
        figures = found["sensitivity"], found["specificity"], calibration["observed_to_expected"]
        summaries.append(
            [name, *(estimate_text(f, 2) for f in (*figures, calibration["slope"], ratio))]
        )
        dependence += [[name, row["feature"], estimate_text(row, 2)] for row in found["dependence"]]
        for row in found["subgroups"]:
            label = f"{row['feature']}: {row['level']}" + " (small)" * row["small"]
            first = next(iter(row["metrics"].values()))
            subgroups.append([name, label, row["patients"], estimate_text(first)])
    tables = (
        (["Sensitivity", "Specificity", "Observed/expected", "Slope", "Hazard ratio"], summaries),
        (["Feature", "Spearman correlation"], dependence),
        (["Subgroup", "Patients", "Primary metric"], subgroups),
    )
    return [table_text(["Entry", *headings], rows) for headings, rows in tables if rows]


def board_text(board: Row) -> str:
    entries, metric = board["entries"], board["protocol"]["primary_metric"]
    if not entries:
        return "No entry has been scored yet."
    decimals = 2 if board.get("precision") == "ladder" else 3
    others = [key for key in entries[0]["metrics"] if key != metric]
    groups = [[metric, *others[:2]], *([others[2:]] if others[2:] else [])]
    blocks = [
        table_text(
            ["Rank", "Could be", "Entry", *(LABELS[key] for key in keys)][2 * later :],
            (
                [
                    entry["rank"],
                    entry["rank_interval"] and "{} to {}".format(*entry["rank_interval"]),
                    entry["name"] + " (baseline)" * entry["baseline"],
                    *(estimate_text(entry["metrics"][key], decimals) for key in keys),
                ][2 * later :]
                for entry in entries
            ),
        )
        for later, keys in enumerate(groups)
    ]
    notes = [f"{entry['name']}: {notice}" for entry in entries for notice in entry["notices"]]
    notes += [
        f"{out['name']} is disqualified: {out['reason']}" for out in board.get("disqualified", [])
    ]
    reasons = ((key, f.get("reason")) for entry in entries for key, f in entry["metrics"].items())
    notes += [f"{LABELS[key]}: {reason}" for key, reason in dict.fromkeys(reasons) if reason]
    if "cases" in (cohort := board.get("cohort", {})):
        notes.append(
            f"{cohort['patients']:,} patients; at {board['protocol']['horizon']:g} months, "
            f"{cohort['cases']:,} cases, {cohort['controls']:,} controls and "
            f"{cohort['censored_early']:,} censored early. Intervals are 95%."
        )
    blocks += _comparisons_text(board, metric) + _analyses_text(entries)
    return "\n\n".join([*blocks, plain("\n".join(notes))]).strip()
