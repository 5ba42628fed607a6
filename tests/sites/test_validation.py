"""A site's commands against a real server, on simulated patients."""

import hashlib
import io
import json
import re
import socket
import threading
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
import typer
import yaml

import survarena
from survarena import InputError, ServerError
from survarena.demo import head_and_neck
from survarena_baselines.fitting import FittedBaseline
from survarena_cohort.external.report import Report
from survarena_cohort.external.signing import signed
from tests import cohorts
from tests.services import self_signed
from tests.sites.hospital import Hospital, asked, closed, definition, table


def results(arena, role="organizer"):
    path = "/api/v1/challenges/trial/validation"
    arena.as_user(role, "GET", path)
    arena.work()
    return arena.as_user(role, "GET", path).json()


def test_two_sites_are_pooled_and_shown_to_teams_only_once_released(arena):
    closed(arena)
    north = asked(arena).validate()
    older = table(200, 8).assign(**{"Age at diagnosis": lambda t: t["Age at diagnosis"] + 9})
    asked(arena, "south", frame=older, origin="surgery").validate()
    found = results(arena)
    assert found["sites"][0]["entries"] == north["entries"]
    assert found["sites"][1]["notices"] == [
        "The time origin is “surgery”, where the challenge's is “diagnosis”."
    ]
    shift = {row["feature"]: row for row in found["sites"][1]["case_mix"]}
    ages = older["Age at diagnosis"], arena.table("train")["age"]
    gap = (ages[0].mean() - ages[1].mean()) / np.sqrt((ages[0].var() + ages[1].var()) / 2)
    assert shift["age"]["standardized_difference"] == pytest.approx(gap, abs=0.02)
    assert shift["age"]["q"] == 0.001 < shift["sex"]["q"]
    auroc = found["entries"][0]["metrics"]["auroc"]
    values = sorted(site["value"] for site in auroc["sites"].values())
    assert values[0] <= auroc["pooled"]["value"] <= values[1]
    change = auroc["sites"]["north"]["value"] - auroc["internal"]["value"]
    assert auroc["sites"]["north"]["change"]["value"] == pytest.approx(change)
    assert found["sites"][0]["ranks"]["entries"] == 2

    with pytest.raises(ServerError, match="publish the challenge first"):
        arena.organizer.release_site("trial", "north")
    arena.organizer.publish("trial")
    assert results(arena, "alpha")["sites"] == []
    arena.organizer.release_site("trial", "north")
    seen = results(arena, "alpha")
    assert (
        "south" not in json.dumps(seen) and seen["entries"][0]["metrics"]["auroc"]["pooled"] is None
    )
    own = results(arena, "south")
    assert [site["name"] for site in own["sites"]] == ["south"] and own["entries"] == []


def test_the_figures_are_those_of_score_and_of_the_platforms_own_workers(embedded):
    hospital = asked(closed(embedded))
    report, local = hospital.validate(), hospital.folder / "home" / "local"
    files = {path.stem: path for path in (local / "predictions").iterdir()}
    board = survarena.score(local / "outcomes.csv", files, baselines=list(files), replicates=1000)
    for standing in board.to_dict()["entries"]:
        [sent] = (entry for entry in report["entries"] if entry["name"] == standing["name"])
        for metric, found in standing["metrics"].items():
            assert sent["metrics"][metric] == {
                k: round(found[k], 3) for k in ("value", "low", "high")
            }
    embedded.organizer.register_site("trial", "held")
    embedded.organizer.host_cohort("trial", "held", hospital.file)
    embedded.organizer.request_validation("trial", "held", ["clinical", "age-only"])
    embedded.work()
    away, hosted = results(embedded)["sites"]
    assert (hosted["entries"], hosted["comparisons"]) == (away["entries"], away["comparisons"])


@contextmanager
def recording(url):
    """A relay to the server, which keeps every byte that is sent to it."""
    sent, listener = bytearray(), socket.create_server(("127.0.0.1", 0))

    def pump(source, target, kept):
        with source:
            try:
                while chunk := source.recv(65536):
                    kept += chunk
                    target.sendall(chunk)
            except OSError:
                pass

    def serve():
        try:
            while client := listener.accept()[0]:
                server = socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])))
                for ends in ((client, server, sent), (server, client, bytearray())):
                    threading.Thread(target=pump, args=ends, daemon=True).start()
        except OSError:
            pass

    threading.Thread(target=serve, daemon=True).start()
    with listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", sent
        listener.shutdown(socket.SHUT_RDWR)


def numbers_in(value):
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [number for part in parts for number in numbers_in(part)]
    return [value] if isinstance(value, float) else []


def test_nothing_leaves_unapproved_and_then_only_aggregates(embedded, monkeypatch):
    frame = table()
    frame["Age at diagnosis"] += np.random.default_rng(0).uniform(0.01, 0.09, 150).round(6)
    frame.loc[:2, "sex"] = None
    frame.loc[:1, "Age at diagnosis"] = None
    with recording(closed(embedded).url) as (url, sent):
        hospital = asked(embedded, frame=frame, url=url)
        hospital("init", hospital.folder / "patients.csv", "--to", hospital.folder / "draft.yaml")
        hospital("check", hospital.file)
        hospital("run", hospital.file)
        monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
        with pytest.raises(typer.Abort):
            hospital("send")
        requests = bytes(sent).decode().split("\r\n\r\n")[:-1]
        lines = {request.split(" HTTP")[0][:24] for request in requests}
        assert lines == {"GET /api/v1/site/order", "GET /api/v1/site/models/"}
        assert results(embedded)["sites"] == []
        hospital("send", "--yes")
    text = bytes(sent).decode()
    [body] = re.findall(r'\{\n "content".*\n\}', text, re.DOTALL)
    assert body in hospital.said.getvalue()
    assert "HOSP" not in text and not re.search(r"P[A-Z2-7]{12}", text)
    report = json.loads(body)["content"]
    assert all(number == round(number, 3) for number in numbers_in(report))
    assert not {*frame["Age at diagnosis"].round(3)} & {*numbers_in(report)}
    for mix in report["case_mix"].values():
        rest = report["patients"] - sum(mix["counts"].values())
        assert min(mix["counts"].values()) >= 5 and not 0 < rest < 10
    assert len(report["case_mix"]["sex"]["counts"]) == 1


@pytest.mark.parametrize(
    ("frame", "changes", "message"),
    [
        (table().replace({"stage": {"II": "III"}}), {}, "'III' is in no level"),
        (table().replace({"sex": {"F": "woman"}}), {}, "'woman' is in no level.*'F', 'M'"),
        (table(), {"unit": "months"}, "check the time `unit`"),
        (table(), {"features": {"age": {"column": "days"}}}, "far outside the training range"),
        (table(), {"features": {"sex": {"column": "sex", "levels": {"W": ["F"]}}}}, "no level 'W'"),
        (table(), {"features": {"sex": None}}, "map 'sex' under `features`, or list"),
        (table(), {"challenge": "other"}, "the file is for other"),
        (table(49), {}, "has 49 patients"),
        (table().assign(status=["Dead"] * 9 + ["Alive"] * 141), {}, "and 9 events"),
    ],
)
def test_a_cohort_that_would_mislead_or_expose_is_not_run(embedded, frame, changes, message):
    hospital = asked(closed(embedded), frame=frame, **changes)
    for command in ("check", "run"):
        with pytest.raises(InputError, match=message):
            hospital(command, hospital.file)
    with pytest.raises(InputError, match="no finished results"):
        hospital("send", "--yes")


def test_units_are_converted_and_an_absent_feature_is_filled(embedded):
    years = {"features": {"age": {"column": "age", "unit": "years"}, "stage": {"column": "stage"}}}
    closed(embedded, data=years)
    plain = asked(embedded, features={"sex": None}).validate()
    frame = table().assign(months=lambda rows: rows["Age at diagnosis"] * 12)
    features = {"age": {"column": "months", "unit": "months"}, "sex": None}
    assert (
        asked(embedded, "b", frame=frame, features=features).validate()["entries"]
        == plain["entries"]
    )
    features = {"stage": None, "sex": None}
    lacking = asked(embedded, "c", features=features, absent=["stage"]).validate()
    # With one stage for everyone, the full model ranks patients by age.
    assert len({entry["metrics"]["auroc"]["value"] for entry in lacking["entries"]}) == 1
    site = results(embedded)["sites"][2]
    assert site["partial"] and "lacks stage" in site["notices"][0]


def test_a_draft_needs_only_its_blanks_filled(embedded):
    hospital = asked(closed(embedded))
    hospital(
        "init", hospital.folder / "patients.csv", "--to", path := hospital.folder / "draft.yaml"
    )
    with pytest.raises(InputError, match="endpoint: this key is required"):
        hospital("check", path)
    text = path.read_text()
    assert 'still to place: ["II", "IV"]' in text
    for blank, filled in {
        "endpoint:": "endpoint: death",
        "origin:": "origin: diagnosis",
        "  id:": "  id: mrn",
        "{column: , unit: }": "{column: days, unit: days}",
        "column: , occurred: [], censored: []": "column: status, occurred: Dead, censored: Alive",
        '"early": []': '"early": [II]',
        '"late": []': '"late": [IV]',
    }.items():
        text = text.replace(blank, filled, 1)
    path.write_text(text)
    assert hospital("run", path) == hospital("run", hospital.file)


def test_a_cohort_that_differs_in_one_patient_cannot_be_sent_again(embedded):
    hospital = asked(closed(embedded))
    first = hospital.validate()
    hospital.write(table().sample(frac=1, random_state=0))
    assert hospital.validate() == first and hospital("send", "--yes")["duplicate"]
    hospital.write(table().iloc[1:])
    with pytest.raises(InputError, match="differs in only 1 patient"):
        hospital("run", hospital.file)
    hospital.write(table().iloc[20:])
    assert hospital.validate()["cohort"] != first["cohort"]
    assert [site["patients"] for site in results(embedded)["sites"]] == [130]


def test_by_files_alone_and_no_changed_file_is_taken(embedded, tmp_path):
    hospital, organizer = asked(closed(embedded), url=""), embedded.organizer
    whole = organizer.export_jobs("trial", "north", tmp_path / "jobs.tar").read_bytes()
    digit = whole.rindex(b'"median":') + 10
    for changed in (
        whole.replace(b'"horizon": 24', b'"horizon": 12'),
        whole[:digit] + bytes([whole[digit] ^ 1]) + whole[digit + 1 :],
        whole[: len(whole) - 2500],
    ):
        assert changed != whole
        (tmp_path / "changed.tar").write_bytes(changed)
        with pytest.raises(InputError, match="changed"):
            hospital("import", tmp_path / "changed.tar")
    with pytest.raises(InputError, match="another site or token"):
        Hospital(embedded, "south", url="")("import", tmp_path / "jobs.tar")
    with pytest.raises(InputError, match="there are no jobs"):
        hospital("run", hospital.file)
    assert hospital("import", tmp_path / "jobs.tar") == {"entries": ["clinical", "age-only"]}
    hospital("run", hospital.file)
    hospital("export", "--yes", "--to", sent := tmp_path / "results.json")
    (forged := tmp_path / "forged.json").write_text(sent.read_text().replace("150", "151"))
    with pytest.raises(InputError, match="signature"):
        organizer.import_results(forged)
    assert [organizer.import_results(sent)["duplicate"] for _ in range(2)] == [False, True]
    assert len(results(embedded)["sites"]) == 1


def test_a_token_serves_its_own_site_and_no_longer_than_it_should(embedded):
    north, south = asked(closed(embedded)), asked(embedded, "south", ["age-only"])
    report, order = north.validate(), embedded.as_user("north", "GET", "/api/v1/site/order").json()
    key = hashlib.sha256(south.token.encode()).hexdigest()

    def post(content):
        file = signed(Report(**content), key)
        return embedded.as_user("south", "POST", "/api/v1/site/reports", files={"file": file})

    assert post(report).status_code == 403
    assert "not asked" in post(report | {"site": "south"}).text
    path = f"/api/v1/site/models/{order['content']['models'][0]['sha256']}"
    assert [embedded.as_user(s, "GET", path).status_code for s in ("north", "south")] == [200, 404]
    embedded.organizer.revoke_site("trial", "north")
    with pytest.raises(ServerError, match="revoked"):
        north("run", north.file)
    south.env["SURVARENA_URL"] = "http://example.invalid"
    with pytest.raises(ServerError, match="only HTTPS"):
        south("run", south.file)


def test_only_models_travel_and_only_after_the_close(embedded):
    embedded.open().organizer.register_site("trial", "north")
    embedded.alpha.submit("trial", embedded.predictions(), "file")
    embedded.work()
    with pytest.raises(ServerError, match="only after the close"):
        embedded.organizer.request_validation("trial", "north", ["clinical"])
    embedded.organizer.close_phase("trial")
    with pytest.raises(ServerError, match="file cannot travel: it is only a file of predictions"):
        embedded.organizer.request_validation("trial", "north", ["clinical", "file"])
    assert embedded.organizer.sites("trial")[0]["requested"] == []


@pytest.mark.parametrize("kind", ["sizes", "images"])
def test_a_site_on_the_test_patients_finds_the_challenges_own_figures(embedded, kind):
    source = embedded.folder / "source"
    if kind == "sizes":
        path, entry = cohorts.landmark_trial(source, 300), "baseline-bsl-tk"
    else:
        source.mkdir()
        path, entry = head_and_neck.write_challenge(source, "trial", 60, 60), "convnet2d-emr"
    spec = yaml.safe_load(path.read_text())
    settings = {"model": entry, "width": 0.1, "epochs": 2}
    chosen = {"name": entry} | (
        {"model": "linear", "inputs": "BSL+TK"} if kind == "sizes" else settings
    )
    path.write_text(yaml.safe_dump(spec | {"baselines": [chosen], "replicates": 1000}))
    embedded.open(path=path).finish()
    hospital = asked(embedded, entries=[entry])
    data = spec["data"] | {"include": [{"column": "set", "in": ["test"]}]}
    hospital.file = source / "site.yaml"
    hospital.file.write_text(yaml.safe_dump(definition(data=data)))
    [there], [here] = (
        hospital.validate()["entries"],
        embedded.organizer.leaderboard("trial").to_dict()["entries"],
    )
    for metric, found in here["metrics"].items():
        assert there["metrics"][metric]["value"] == round(found["value"], 3)


def test_a_sites_numbers_can_be_banded_into_the_challenges_levels(embedded):
    plain = asked(closed(embedded)).validate()
    frame = table().assign(size=lambda rows: rows["stage"].map({"II": 20, "IV": 20.5}))
    banded = {"stage": {"column": "size", "bands": {"Early": 20, "late": "rest"}}}
    assert (
        asked(embedded, "b", frame=frame, features=banded).validate()["entries"] == plain["entries"]
    )
    banded["stage"]["bands"] = {"early": 10, "late": 20}
    with pytest.raises(InputError, match="5' lies above the last band"):
        asked(embedded, "c", frame=frame, features=banded).validate()


def test_the_order_in_which_a_model_gets_patients_tells_nothing_of_their_outcomes(embedded):
    frame = table(400).assign(**{"Age at diagnosis": 60, "stage": "II", "sex": "F"})
    frame["days"] = np.where(frame["status"] == "Dead", 300, 900)
    site, given = asked(closed(embedded), entries=["clinical"], frame=frame), []
    predict = FittedBaseline.predict

    def watched(model, name, patients, bench):
        given.append(patients.event)
        return predict(model, name, patients, bench)

    with mock.patch.object(FittedBaseline, "predict", watched):
        site("run", site.file)
    assert abs(np.corrcoef(given[0][1:], given[0][:-1])[0, 1]) < 0.3


def test_a_site_speaks_https_only_to_a_server_that_it_trusts(embedded):
    certificate, key = self_signed(embedded.folder)
    listener = socket.create_server(("127.0.0.1", 0))
    closed(embedded).serve(listener, ssl_certfile=certificate, ssl_keyfile=key)
    site = asked(embedded, url=f"https://127.0.0.1:{listener.getsockname()[1]}")
    with pytest.raises(ServerError, match="certificate verify failed"):
        site("run", site.file)
    site.env["SSL_CERT_FILE"] = str(certificate)
    assert site.validate()["patients"] == results(embedded)["sites"][0]["patients"] == 150
