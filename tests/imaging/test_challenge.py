"""An imaging challenge, from the organizer's folders to the leaderboard."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
import yaml

import survarena
from survarena.demo import head_and_neck
from survarena_cohort.imaging.study import SourceStudy
from survarena_server.jobs import queue
from survarena_server.jobs.models import Queue
from tests.arena import Arena
from tests.processes import run

API = "/api/v1/challenges/trial"


def write(folder, train=30, test=20, images=None, **changes):
    head_and_neck.write_patients(folder, train, test)
    spec = head_and_neck.definition("trial") | {"replicates": 1000, "baselines": []} | changes
    spec["split"]["allow_small"] = True
    spec["data"]["images"] |= images or {}
    (path := folder / "challenge.yaml").write_text(yaml.safe_dump(spec))
    return path


def test_every_bad_scan_is_named_and_the_others_are_not_read_again(tmp_path, monkeypatch):
    path, masks = write(tmp_path), tmp_path / "masks"
    (masks / "SIM0001.nii.gz").unlink()
    mask = sitk.ReadImage(masks / "SIM0002.nii.gz")
    sitk.WriteImage(mask * 0, masks / "SIM0002.nii.gz")
    mask[0, 0, 0] = 2
    sitk.WriteImage(mask, masks / "SIM0003.nii.gz")
    (moved := sitk.ReadImage(masks / "SIM0004.nii.gz")).SetOrigin((90, 0, 0))
    sitk.WriteImage(moved, masks / "SIM0004.nii.gz")
    lines = run("challenge", "check", path, ok=False).stderr.splitlines()
    for number, words in enumerate(("missing", "empty", "several labels", "does not lie"), start=1):
        assert any(f"patient 'SIM000{number}'" in line and words in line for line in lines)

    from survarena.checking import check_file

    path.write_text(path.read_text().replace("    mask:", "    unusable: drop\n    mask:"))
    totals = set()
    findings = check_file(path, lambda stage, done, total: totals.add(total - done))
    assert max(totals) == 3 and findings["splits"]["train"]["patients"] == 26
    assert findings["features"][-1]["name"] == "volume"


def test_paths_may_hold_columns_and_wildcards(tmp_path):
    from survarena.checking import read_local

    path = write(tmp_path, images={"image": "CT [2020]/{sex}/*/{id}.nii.gz"})
    table = pd.read_csv(tmp_path / "simulated-necks.csv")
    for id, sex in zip(table["id"], table["sex"], strict=True):
        (folder := tmp_path / "CT [2020]" / sex / f"study of {id}").mkdir(parents=True)
        (tmp_path / "images" / f"{id}.nii.gz").rename(folder / f"{id}.nii.gz")
    assert len(read_local(path)[1].cohort.ids) == 50


def test_a_challenge_with_images_runs_to_its_leaderboard(arena, monkeypatch):
    monkeypatch.setattr(queue, "STUDIES_IN_A_JOB", 20)
    convnet = {"name": "slices", "model": "convnet2d", "width": 0.1, "epochs": 1}
    path = write(
        arena.folder / "source", baselines=["baseline-volume", "baseline-radiomics", convnet]
    )
    arena.open(path=path)
    kinds = [job["kind"] for job in arena.organizer.jobs("trial")["jobs"]]
    assert (kinds.count("extract"), kinds.count("train")) == (3, 1)
    arena.work()
    arena.alpha.download("trial", data := arena.folder / "data")
    mapping = arena.table("mapping").set_index("id")["source_id"]
    assert {file.stem for file in (data / "masks").iterdir()} == set(mapping.index)
    assert not any(b"SIM0" in file.read_bytes() for file in data.rglob("*.*"))

    first = pd.read_csv(data / "test.csv").iloc[0]
    source = [path.parent / kind / f"{mapping[first['id']]}.nii.gz" for kind in ("images", "masks")]
    assert first["volume"] == SourceStudy(*source).volume()
    direct = survarena.extract_radiomics(*source).drop(columns="fault").iloc[0]
    released = pd.read_csv(data / "test_radiomics.csv", index_col="id").iloc[0]
    np.testing.assert_allclose(released[direct.index], direct, rtol=1e-9)

    for name in ("baseline-radiomics", "slices"):
        ours = survarena.run_baseline(name, data, save=(saved := data / "model.json"))
        pd.testing.assert_frame_equal(survarena.run_baseline(str(saved), data), ours)
        arena.alpha.submit("trial", ours, f"our {name}")
    arena.finish()
    brier = arena.organizer.leaderboard("trial").to_frame().set_index("name")["brier"]
    assert len(brier) == 5
    for name in ("baseline-radiomics", "slices"):
        assert brier[f"our {name}"] == pytest.approx(brier[name], abs=1e-6)


def test_hidden_images_go_only_to_containers(tmp_path, engine, builder, busybox):
    with Arena(tmp_path) as arena:
        phases = [{"name": "final", "split": "test", "accepts": ["container"]}]
        arena.open(path=write(tmp_path / "source", phases=phases))
        arena.user("stranger")
        hidden, seen = (arena.table(f"{split}_imaging") for split in ("test", "train"))
        for role, allowed in (
            ("alpha", (200, 404)),
            ("stranger", (403, 403)),
            ("organizer", (200, 200)),
        ):
            asked = (f"{API}/imaging/{table['mask'][0]}" for table in (seen, hidden))
            assert tuple(arena.as_user(role, "GET", path).status_code for path in asked) == allowed
        assert "test_radiomics.csv" not in arena.as_user("alpha", "GET", f"{API}/files").text

        script = """cd /input; echo id,binary > /output/predictions.csv
        for id in $(tail -n +2 features.csv | cut -d, -f1); do
            test -s images/$id.nrrd && echo $id,0.$(wc -c < masks/$id.nrrd)
        done >> /output/predictions.csv"""
        archive = builder.save(builder.script(busybox, script))
        id = arena.alpha.submit("trial", archive, "reads masks")["id"]
        arena.worker.engine, arena.worker.queues = engine, [Queue.CONTAINERS, Queue.SCORING]
        arena.work()
        assert arena.alpha.submission(id)["status"] == "scored"
        arena.alpha.download("trial", data := tmp_path / "data")
        tried = run("model", "test", archive, "--data", data, "--engine", "auto", "--json")
        assert json.loads(tried.stdout)["cause"] is None


def test_transfers_resume(tmp_path, monkeypatch):
    with Arena(tmp_path) as arena:
        path, organizer = write(tmp_path / "source"), arena.user("organizer", organizer=True)
        sent, request = [], organizer._http.stream

        def counted(method, route, **options):
            sent.extend([route] * ("/imaging/" in route))
            return request(method, route, **options)

        def cut(stage, done, total):
            if stage != "Images" or "download" in sent:
                assert done < 20

        monkeypatch.setattr(organizer._http, "stream", counted)
        with pytest.raises(AssertionError):
            organizer.create_challenge(path, cut)
        assert 40 <= len(sent) < 100
        organizer.create_challenge(path)
        assert len(sent) == len(set(sent)) == 100

        sent[:] = ["download"]
        with pytest.raises(AssertionError):
            organizer.download("trial", data := tmp_path / "data", progress=cut)
        (damaged := next((data / "images").iterdir())).write_bytes(b"half")
        organizer.download("trial", data)
        assert len(sent) == 1 + 100 + 1 and damaged.stat().st_size > 1000


def test_the_server_takes_only_bare_files_that_it_was_sent(tmp_path):
    with Arena(tmp_path) as arena:
        path = write(tmp_path / "source")
        arena.user("organizer", organizer=True)
        source = [path.parent / kind / "SIM0000.nii.gz" for kind in ("images", "masks")]
        image, _ = SourceStudy(*source).released()
        named = image.replace(b"kinds:", b"patient:=SIM0000\nkinds:")
        for content, digest, status in (
            (named, named, 422),
            (image, b"other", 400),
            (image, image, 204),
        ):
            route = f"{API}/imaging/{hashlib.sha256(digest).hexdigest()}"
            assert arena.as_user("organizer", "PUT", route, content=content).status_code == status
        listing = {"SIM0000": {"image": "0" * 64, "mask": "0" * 64, "volume": 1}}
        files = {
            "definition": path.read_bytes(),
            "tables": (path.parent / "simulated-necks.csv").read_bytes(),
        }
        answer = arena.as_user(
            "organizer",
            "POST",
            "/api/v1/challenges",
            files=files | {"imaging": json.dumps(listing)},
            data={"paths": "simulated-necks.csv"},
        )
        assert "were not uploaded" in answer.json()["detail"]


def test_without_the_extras_a_challenge_goes_on_and_can_catch_up(tmp_path, monkeypatch):
    with Arena(tmp_path) as arena:
        arena.open(baselines=["baseline-emr", "mtlr-emr"])
        with monkeypatch.context() as patch:
            patch.setattr("survarena_cohort.extras.installed", lambda extra: False)
            arena.work()
        [warning] = arena.organizer.challenge("trial")["warnings"]
        assert "mtlr-emr is not entered" in warning and "pip install '.[deep]'" in warning
        assert arena.organizer.retry_jobs("trial") == {"retried": 1}
        arena.finish()
        assert len(arena.alpha.leaderboard("trial").to_frame()) == 2


def test_baseline_commands(tmp_path):
    with Arena(tmp_path) as arena:
        arena.open().alpha.download("trial", tmp_path / "data")
        run("baseline", "run", "fuzzy-textures", cwd=tmp_path, ok=False)
        run("baseline", "run", "clinical", cwd=tmp_path)
        assert arena.alpha.submit("trial", tmp_path / "predictions.csv", "ours")["notices"] == []
    listed = json.loads(run("baseline", "list", "--json").stdout)["baselines"]
    assert sorted(filter(None, (entry["radcure_rank"] for entry in listed))) == list(range(1, 13))
