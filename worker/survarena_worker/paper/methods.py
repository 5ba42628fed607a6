"""The methods paragraph, written from the protocol."""

from importlib.metadata import version

from survarena_scoring.protocol import LABELS
from survarena_scoring.rows import Row


def _and(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def scoring_methods(protocol: Row) -> str:
    paper, replicates = protocol["method"] == "radcure", protocol["replicates"]
    sentences = [
        f"A case had the event by {protocol['horizon']:g} months, and a control was known to be "
        "event-free then.",
        "Patients censored earlier were left out, and the C-index was cut at the horizon."
        if paper
        else "Both were weighted by the inverse Kaplan-Meier probability of remaining uncensored.",
        f"Entries were ranked by {LABELS[protocol['primary_metric']]}.",
    ]
    if replicates:
        tested = (
            "The best entry was tested against each other one, one-sided,"
            if paper
            else "Each entry was tested against each baseline, two-sided,"
        )
        sentences += [
            f"Intervals are 95% percentile intervals from {replicates:,} bootstrap replicates of "
            f"patients ({'stratified on outcome, ' * paper}seed {protocol['seed']}), shared by all "
            "entries.",
            f"{tested} by the paired difference over its bootstrap standard error, with "
            "Benjamini-Hochberg correction at 5% within each metric.",
            "Rank intervals come from simultaneous max-T intervals over all pairs of entries.",
        ]
    if permutations := protocol["permutations"]:
        sentences.append(f"Tests against chance used {permutations:,} permutations.")
    return " ".join([*sentences, "Competing risks were not modelled."])


def challenge_methods(
    versions: list[Row], sizes: dict[str, int], board: Row, sites: list[Row]
) -> str:
    latest, entries = versions[-1], board["entries"]
    protocol, own = latest["protocol"], [entry for entry in entries if not entry["baseline"]]
    teams = len({entry["team"] for entry in own})
    splits = [f"{size:,} {'training' if name == 'train' else name}" for name, size in sizes.items()]
    baselines = sorted(entry["name"] for entry in entries if entry["baseline"])
    sentences = [
        f"Teams predicted {protocol['endpoint']}, with time counted from {protocol['origin']}.",
        f"The cohort was split into {_and(splits)} patients, and only the training patients' "
        "outcomes were released.",
        f"Each team could enter up to {protocol['phases'][-1]['max_submissions']} models on the "
        "test split, with no feedback before the close.",
        f"The ranking holds {len(own):,} of them, from {teams:,} team{'s' * (teams != 1)}"
        + (f", and the baselines {_and(baselines)}." if baselines else "."),
    ]
    if "validation" in {phase["split"] for phase in protocol["phases"]}:
        sentences.append("Feedback on the validation split was limited by the Ladder algorithm.")
    if out := board["disqualified"]:
        sentences.append(f"Disqualified, and not ranked: {_and([row['name'] for row in out])}.")
    sentences += [
        scoring_methods(board["protocol"]),
        f"Risk groups were split at a predicted probability of {board['protocol']['threshold']:g}, "
        "and compared by a Cox model and the log-rank test.",
    ]
    if sites:
        cohorts = _and([f"{site['site']} ({site['patients']:,} patients)" for site in sites])
        sentences.append(f"Selected models were validated, unchanged, at {cohorts}.")
        sentences += [f"({site['site']}) {notice}" for site in sites for notice in site["notices"]]
    if len(sites) > 1:
        sentences.append(
            "Sites were pooled on the logit scale by a random-effects model (REML), with a "
            "truncated Knapp-Hartung interval."
        )
    sentences += [
        f"Correction (version {v['number']}): {v['reason'].rstrip('.')}." for v in versions[1:]
    ]
    sentences.append(
        f"The protocol (SHA-256 {latest['protocol_hash']}) and the test outcomes (salted SHA-256 "
        f"{latest['outcomes_hash']}) were fixed on {latest['created_at'][:10]}. The analysis used "
        f"survarena {version('survarena')}."
    )
    return " ".join(sentences) + "\n"
