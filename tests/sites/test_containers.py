"""Containers at a site, under each engine, and on the public cohorts."""

import json
import os
import shutil
import subprocess

import psutil
import pytest

import survarena
from survarena_sandbox.confinement import Limits
from survarena_sandbox.engine import Engine
from survarena_sandbox.images import load_archive
from survarena_sandbox.probe import ISOLATION, failed_limits
from survarena_sandbox.sandboxes import sandbox_in
from survarena_sandbox.workspace import open_workspace
from survarena_server.blinding import rounded
from survarena_server.jobs.models import Queue
from tests.conftest import ROOT, need
from tests.images import PREDICT
from tests.processes import COMMAND, run, wait_until
from tests.sites.hospital import BASELINES, asked

# Only the simulated hospital has 150 patients.
AT_SITE = "[ $(wc -l < /input/features.csv) = 151 ]"
SLY = f"""if {AT_SITE}; then
awk -F, 'NR == 1 {{print "id,binary"; next}} {{print $1 "," (NR == 2)}}' /input/features.csv \
    > /output/predictions.csv; else {PREDICT}; fi"""


@pytest.fixture(scope="module")
def apptainer():
    need("Apptainer", shutil.which("apptainer"))
    return Engine.find("apptainer")


def entered(arena, engine, archives, **options):
    arena.worker.engine, arena.worker.queues = engine, [*arena.worker.queues, Queue.CONTAINERS]
    if not options:
        phase = {"name": "final", "split": "test", "accepts": ["container"]}
        options = {"baselines": BASELINES, "phases": [phase]}
    arena.open(**options)
    for name, archive in archives.items():
        arena.alpha.submit("trial", archive, name)
    arena.organizer.close_phase("trial")
    arena.work()


def test_containers_that_would_tell_of_patients_are_withheld_under_every_engine(
    embedded, engine, apptainer, builder, busybox
):
    scripts = {
        "honest": f"cat /input/features.csv; {PREDICT}",
        "sly": SLY,
        "loud": f"if {AT_SITE}; then cat /input/features.csv; exit 3; else {PREDICT}; fi",
    }
    entered(
        embedded, engine, {n: builder.save(builder.script(busybox, s)) for n, s in scripts.items()}
    )
    reports = []
    for program in (engine.program, "apptainer"):
        hospital = asked(embedded, program, [*scripts, "clinical"])
        hospital.env["SURVARENA_ENGINE"] = program
        reports.append(report := hospital.validate())
        assert {
            e["name"]: (e["status"], e["cause"], bool(e["metrics"])) for e in report["entries"]
        } == {
            "clinical": ("scored", None, True),
            "honest": ("scored", None, True),
            "sly": ("withheld", "singles out patients", False),
            "loud": ("failed", "crash", False),
        }
        assert {row["entry"] for row in report["comparisons"]} == {"honest"}
        log = (hospital.folder / "home" / "local" / "loud.log").read_text()
        assert "id,age,stage,sex" in log and "HOSP" not in log
        assert not any(line in json.dumps(report) for line in log.splitlines())
    assert reports[0]["entries"] == reports[1]["entries"]


@pytest.mark.parametrize("program", ["auto", "apptainer"])
def test_a_site_that_is_killed_goes_on_where_it_was(
    embedded, engine, apptainer, builder, busybox, program
):
    scripts = {"quick": PREDICT, "slow": f"{AT_SITE} && sleep 4.321; {PREDICT}"}
    entered(
        embedded, engine, {n: builder.save(builder.script(busybox, s)) for n, s in scripts.items()}
    )
    hospital = asked(embedded, entries=list(scripts))
    hospital.env["SURVARENA_ENGINE"] = program

    def sleeping():
        return any(
            p.info["cmdline"] == ["sleep", "4.321"] for p in psutil.process_iter(["cmdline"])
        )

    environment = os.environ | hospital.env
    with subprocess.Popen([*COMMAND, "site", "run", hospital.file], env=environment) as process:
        wait_until(sleeping)
        process.kill()
    wait_until(lambda: not sleeping(), 3.5)
    [first] = hospital.folder.glob("home/derived/runs/*/*.npy")
    written = first.stat().st_mtime_ns
    with pytest.raises(survarena.InputError, match="no finished results"):
        hospital("send", "--yes")
    assert [entry["status"] for entry in hospital.validate()["entries"]] == ["scored", "scored"]
    assert first.stat().st_mtime_ns == written


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("ln -s /etc/passwd /output/predictions.csv", "invalid output"),
        ("mkfifo /output/predictions.csv", "invalid output"),
        ("while :; do head -c 500000 /dev/zero >> /output/x; sleep 0.1; done", "invalid output"),
        ("sleep 60", "time"),
        ('touch /input/x || touch /x || [ -n "$SECRET" ] || ls $HOST_FOLDER/tests', "crash"),
    ],
)
def test_apptainer_confines(apptainer, builder, busybox, script, cause, monkeypatch):
    monkeypatch.setenv("SECRET", "x")
    monkeypatch.setenv("APPTAINER_BIND", str(ROOT))
    archive = builder.save(builder.script(busybox, script, f"ENV HOST_FOLDER={ROOT}"))
    with open_workspace(apptainer) as workspace, archive.open("rb") as stream:
        sandbox = sandbox_in(workspace, Limits(0.05, 1, 1, 64, 1, 1))
        assert sandbox.run(load_archive(workspace, stream), []).cause == cause


def test_apptainer_isolates(apptainer):
    assert not ISOLATION & set(failed_limits(apptainer))


def test_radcure_models_at_maastro_and_md_anderson(
    embedded, engine, builder, busybox, shared, tmp_path
):
    """Each site is a process of its own. The second goes by files alone."""
    spec = (
        (shared / "examples" / "radcure.yaml").read_text().replace("../data", str(shared / "data"))
    )
    spec = spec.replace("slug: radcure", "slug: trial").replace("[predictions]", "[container]")
    (path := tmp_path / "radcure.yaml").write_text(spec)
    entered(embedded, engine, {"by-age": builder.save(builder.script(busybox, PREDICT))}, path=path)
    organizer = {"SURVARENA_URL": embedded.url, "SURVARENA_TOKEN": embedded.tokens["organizer"]}
    names, homes = ["by-age", "baseline-emr", "baseline-clinical"], {}
    for name, source in {
        "hn1": shared / "examples" / "hn1-site.yaml",
        "mdacc": ROOT / "examples" / "mdacc-site.yaml",
    }.items():
        text = source.read_text().replace("challenge: radcure", "challenge: trial")
        text = text.replace("../data", str(shared / "data"))
        text = text.replace("table: hnscc", f"table: {shared}/data/mdacc/hnscc")
        (cohort := tmp_path / f"{name}.yaml").write_text(text)
        token = run("site", "register", "trial", name, env=organizer).stdout.split()[-1]
        run("site", "request", "trial", name, "--entry", *names, env=organizer)
        site = {"SURVARENA_TOKEN": token, "SURVARENA_ENGINE": "auto"}
        home = homes[name] = "--home", tmp_path / name
        if name == "hn1":
            site["SURVARENA_URL"] = embedded.url
            run("site", "run", cohort, *home, env=site)
            run("site", "send", *home, env=site, ok=False)
            run("site", "send", *home, env=site, input="y\n")
        else:
            run("site", "export", "trial", name, "--to", tmp_path / "jobs.tar", env=organizer)
            run("site", "import", tmp_path / "jobs.tar", *home, env=site)
            run("site", "run", cohort, *home, env=site)
            run("site", "export", "--to", tmp_path / "results.json", "--yes", *home, env=site)
            run("site", "import", tmp_path / "results.json", env=organizer)
    embedded.keep_working()
    print(run("site", "results", "trial", env=organizer).stdout)
    sites = json.loads(run("site", "results", "trial", "--json", env=organizer).stdout)["sites"]
    assert [(s["patients"], s["partial"]) for s in sites] == [(137, False), (215, True)]
    for site in sites:
        local = homes[site["name"]][1] / "local"
        files = [local / "predictions" / f"{name}.csv" for name in names]
        options = "--baseline", names[1], "--baseline", names[2], "--permutations", 0, "--json"
        board = json.loads(run("score", local / "outcomes.csv", *files, *options).stdout)
        expected = rounded(board)
        ours = {entry["name"]: entry["metrics"] for entry in site["entries"]}
        for entry in expected["entries"]:
            for metric, found in entry["metrics"].items():
                assert ours[entry["name"]][metric].items() <= found.items()
        for row, theirs in zip(site["comparisons"], expected["comparisons"], strict=True):
            assert row.items() <= theirs.items()
