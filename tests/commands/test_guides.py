"""The guides' own code blocks, run as they are written."""

import os
import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import yaml

from tests.conftest import ROOT
from tests.processes import Server, run


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_a_challenge_by_the_book(tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    accounts, create, finish = blocks("organizers.md", "sh")
    join, submit = blocks("teams.md", "sh")
    example = Path(shutil.copy(ROOT / "examples" / "gbsg2.yaml", tmp_path))
    with Server(tmp_path) as server:
        env = {"PATH": path, "SURVARENA_HOME": str(server.home), "SURVARENA_URL": server.url}

        def follow(script, token="", shell=("sh", "-ec")):
            return run(
                script, command=shell, cwd=tmp_path, env=env | {"SURVARENA_TOKEN": token}
            ).stdout

        follow(re.search(r"python -c .*", example.read_text())[0])
        organizer, member = re.findall(r"sa_\w+", follow(accounts))
        follow(create, organizer)
        ask, download = join.split("\n", 1)
        follow(ask, member)
        follow("survarena team approve breast 'Our team'", organizer)
        follow(download, member)
        assert "validation score is 0.50" in follow(submit, member)
        assert "scored" in follow(blocks("api.md", "python")[0], member, ("python", "-c"))
        assert "Published" in follow(finish, organizer)
        follow("survarena download breast --to all --hidden", organizer)

        ask, run_there, read = blocks("sites.md", "sh")
        spec = yaml.safe_load(example.read_text())
        shutil.copy(tmp_path / spec["data"]["table"], tmp_path / "patients.csv")
        own = {key: spec[key] for key in ("endpoint", "origin", "data")}
        (tmp_path / "cohort.yaml").write_text(yaml.safe_dump(own | {"challenge": "breast"}))
        assert "Sent." in follow(run_there, re.search(r"ss_\w+", follow(ask, organizer))[0])
        assert "north: 686 patients" in follow(read, organizer)
    assert (tmp_path / "results" / "report.html").is_file()

    test = pd.read_csv(tmp_path / "all" / "test.csv")
    outcomes = pd.read_csv(tmp_path / "all" / "test_outcomes.csv")
    outcomes.assign(sex="F", volume=test["size"]).to_csv(tmp_path / "outcomes.csv")
    for name, feature in (("old", "age"), ("new", "nodes")):
        test[["id"]].assign(binary=test[feature] / 100).to_csv(tmp_path / f"{name}.csv")
    assert "Spearman" in follow(blocks("scoring.md", "sh")[0])
    assert "Difference in AUROC" in follow(
        blocks("scoring.md", "python")[0], shell=("python", "-c")
    )
