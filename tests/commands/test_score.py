"""`survarena.score` and `survarena score`."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import survarena
from tests import simulated
from tests.processes import run

NAMES = ("age", "clinical", "emr", "forest")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("score"), np.random.default_rng(0)
    hazard, time, event = simulated.outcomes(rng, 300, mean_months=60)
    ids = [f"p{number}" for number in range(300)]
    extra = {"site": rng.choice(["lip", "<b>x</b>", ""], 300), "volume": np.exp(hazard)}
    outcomes = pd.DataFrame({"id": ids, "time": time.round(), "event": event * 1, **extra})
    outcomes.to_csv(folder / "outcomes.csv", index=False)
    for name, noise in (("sharp", 0.2), ("fair", 1), ("base", 3)):
        simulated.frame(ids, simulated.entry(rng, name, hazard, noise)).to_csv(
            folder / f"{name}.csv"
        )
    return {path.stem: path for path in folder.iterdir()}


def test_the_command_and_the_function_agree_whatever_the_row_order(files):
    printed = run(
        "score", *(files[n] for n in ("outcomes", "sharp", "base")), "--baseline", "base", "--json"
    )
    frames = {
        name: pd.read_csv(path, float_precision="round_trip").sample(frac=1, random_state=len(name))
        for name, path in files.items()
    }
    result = survarena.score(
        frames["outcomes"], {n: frames[n] for n in ("base", "sharp")}, baselines="base"
    )
    assert json.loads(printed.stdout) == result.to_dict()
    table = result.to_frame()
    assert list(table["name"]) == ["sharp", "base"]
    assert (table["auroc_low"] < table["auroc"]).all()
    assert "better" in repr(result)


def test_the_seed_moves_intervals_but_not_values(files):
    first, second = (
        survarena.score(
            files["outcomes"], {"a": files["fair"]}, seed=seed, permutations=0
        ).to_frame()
        for seed in (0, 1)
    )
    assert first["ap"][0] == second["ap"][0] and first["ap_low"][0] != second["ap_low"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv: cannot be read"),
        (["{outcomes}"], "there is no column 'binary'"),
        (["{fair}", "--baseline", "best"], "the baseline 'best' is not among 'fair'"),
        (["{fair}", "--horizon", "0"], "horizon must be above 0"),
        (["{fair}", "--metric", "auc"], "metrics must be one or more of auroc"),
        (["{fair}", "--subgroup", "sex"], "there is no column 'sex'"),
        (["{fair}", "elsewhere/fair.csv"], "would share a name"),
    ],
)
def test_bad_input_gives_a_message_and_no_traceback(files, arguments, message):
    done = run(
        "score", files["outcomes"], *(a.format(**files) for a in arguments), "--json", ok=False
    )
    assert message in done.stderr
    assert done.stdout == ""


def test_the_report_is_self_contained_and_keeps_text_as_text(files, tmp_path, page):
    odd = tmp_path / "=1+1 <img src=x onerror=alert(1)> $a$.csv"
    odd.write_bytes(files["sharp"].read_bytes())
    options = ["--baseline", "base", "--subgroup", "site", "--dependence", "volume"]
    run(
        "score",
        files["outcomes"],
        odd,
        files["fair"],
        files["base"],
        *options,
        "--report",
        tmp_path,
    )
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert [url for url in requested if not url.startswith("data:")] == [page.url]
    assert page.eval_on_selector_all("img", "all => all.map(i => i.naturalWidth > 0)") == [True]
    assert page.locator("figure > svg.chart").count() == 3 * 6
    assert page.get_by_role("heading", name=odd.stem).count() == 1
    assert page.get_by_text("site: <b>x</b>").count() == 3
    assert page.get_by_text("site: (missing)").count() == 3

    results = json.loads((tmp_path / "results.json").read_text())
    table = pd.read_csv(tmp_path / "leaderboard.csv")
    assert table["name"][0] == f"'{odd.stem}"
    assert list(table["ibs"]) == pytest.approx(
        [e["metrics"]["ibs"]["value"] for e in results["entries"]]
    )
    written = {path.stem for path in tmp_path.glob("*.csv")}
    assert written >= {"comparisons", "calibration", "decision_curve", "kaplan_meier", "ensemble"}


def test_a_report_of_undefined_figures_still_renders(tmp_path):
    outcomes = pd.DataFrame({"id": [1, 2, 3], "time": [1, 2, 3], "event": [0, 0, 0]})
    flat = pd.DataFrame({"id": [1, 2, 3], "binary": 0.5})
    result = survarena.score(outcomes, {"flat": flat}, analyses=True, replicates=50)
    assert "no patient is known to be event-free" in result.write_report(tmp_path).read_text()


def test_neither_the_package_nor_its_help_loads_anything_heavy():
    code = "import sys, survarena, survarena.cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"numpy", "pandas", "httpx", "sqlalchemy", "survarena_server"}


@pytest.fixture(scope="module")
def reference(shared):
    folder = shared / "reference" / "scoring"
    files = [folder / f"{name}.csv" for name in ("outcomes", *NAMES)]

    def board(*options):
        return json.loads(run("score", *files, "--horizon", "24", "--json", *options).stdout)

    boards = {name: board("--baseline", name) for name in NAMES[1:]}
    return (
        pd.read_csv(folder / "expected.csv").fillna({"against": ""}),
        boards,
        board("--method", "radcure"),
    )


def test_every_reference_value_and_standard_error(reference):
    expected, boards, paper = reference
    assert len(expected) == 41
    for row in expected.itertuples():
        if row.against:
            rows = boards[row.against]["comparisons"]
            [found] = [c for c in rows if (c["entry"], c["metric"]) == (row.entry, row.metric)]
        else:
            metric = row.metric.removesuffix("_excluding_early_censored")
            board = boards["emr"] if metric == row.metric else paper
            [found] = [e["metrics"][metric] for e in board["entries"] if e["name"] == row.entry]
        assert found.get("value", found.get("difference")) == pytest.approx(row.value, abs=1e-9), (
            row
        )
        assert np.isnan(row.se) or found["se"] == pytest.approx(row.se, rel=0.1), row


def test_the_sixteen_real_files_are_accepted_and_give_the_published_volume_correlation(shared):
    folder = shared / "data" / "radcure-predictions"
    published = pd.read_csv(folder / "published-metrics.csv", dtype={"submission_id": str})
    files = {name: next(folder.glob(f"*_{name}.csv")) for name in published["submission_id"]}
    volume = pd.read_csv(files["volume"], dtype=str).rename(columns={"binary": "volume"})
    # Their outcomes are not public. These are simulated, and the correlation does not use them.
    _, time, event = simulated.outcomes(np.random.default_rng(0), 750)
    outcomes = pd.DataFrame({"id": volume["Study ID"], "time": time, "event": event})
    board = survarena.score(
        outcomes,
        files,
        baselines="volume",
        dependence="volume",
        features=volume,
        replicates=0,
        permutations=0,
    ).to_dict()
    found = {
        entry["name"]: entry["analyses"]["dependence"][0]["value"] for entry in board["entries"]
    }
    assert len(found) == 16
    for row in published.itertuples():
        assert found[row.submission_id] == pytest.approx(row.volume_corr, abs=1e-12)
    assert not [n for entry in board["entries"] for n in entry["notices"] if "against" in n]
