"""A whole challenge from the command line, on a real server with real Celery workers."""

import json

import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests import cohorts
from tests.processes import Server, run


def commands(server, email, *options):
    env = {"SURVARENA_URL": server.url, "SURVARENA_TOKEN": server.token(email, *options)}
    return lambda *arguments, **more: run(*arguments, env=env, **more)


def plain_model(folder, columns):
    train, test = (pd.read_csv(folder / f"{name}.csv") for name in ("train", "test"))
    case = (train["event"] == 1) & (train["time"] <= 24)
    known = case | (train["time"] >= 24)
    levels = [column for column in columns if train[column].dtype == object]
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), levels), remainder=StandardScaler()
    )
    model = make_pipeline(encode, LogisticRegression(C=0.1)).fit(
        train.loc[known, columns], case[known]
    )
    return pd.DataFrame({"id": test["id"], "binary": model.predict_proba(test[columns])[:, 1]})


def test_radcure_from_the_table_to_the_published_leaderboard(shared, tmp_path):
    example, data = shared / "examples" / "radcure.yaml", tmp_path / "data"
    assert "750 patients, 116 events" in run("challenge", "check", example).stdout
    with Server(tmp_path) as server:
        organizer, member = (
            commands(server, "o@example.org", "--organizer"),
            commands(server, "m@example.org"),
        )
        organizer("challenge", "create", example)
        member("team", "create", "radcure", "Team A")
        assert "awaits an organizer" in member("download", "radcure", "--to", data, ok=False).stderr
        organizer("team", "approve", "radcure", "Team A")
        member("download", "radcure", "--to", data)
        features = list(pd.read_csv(data / "test.csv"))[1:]
        assert features == [
            "age",
            "sex",
            "ecog",
            "site",
            "t_stage",
            "n_stage",
            "stage",
            "hpv",
            "dose",
            "chemotherapy",
        ]
        assert not any("RADCURE-" in path.read_text() for path in data.iterdir())

        for name, columns in (
            ("emr", features),
            ("clinical", ["age", "sex", "t_stage", "n_stage", "hpv"]),
        ):
            plain_model(data, columns).to_csv(tmp_path / f"{name}.csv", index=False)
            sent = json.loads(
                member(
                    "submit",
                    "radcure",
                    tmp_path / f"{name}.csv",
                    "--name",
                    name,
                    "--wait",
                    "--json",
                ).stdout
            )
            assert sent["status"] == "scored" and "metrics" not in sent
        assert "stay hidden" in member("leaderboard", "radcure", ok=False).stderr
        organizer("challenge", "close", "radcure", "--yes")
        exact = json.loads(
            organizer("leaderboard", "radcure", "--json", "--report", tmp_path / "report").stdout
        )
        member("leaderboard", "radcure", ok=False)
        organizer("challenge", "publish", "radcure", "--yes")
        board = json.loads(member("leaderboard", "radcure", "--json").stdout)

    auroc = {entry["name"]: entry["metrics"]["auroc"]["value"] for entry in board["entries"]}
    assert auroc["baseline-clinical"] == pytest.approx(0.75, abs=0.01)
    assert auroc["baseline-emr"] == pytest.approx(0.81, abs=0.01)
    for name in ("clinical", "emr"):
        assert auroc[f"baseline-{name}"] == pytest.approx(auroc[name], abs=0.01)
    better = [
        (c["entry"], c["against"])
        for c in board["comparisons"]
        if c["metric"] == "auroc" and c["significant"]
    ]
    assert ("emr", "baseline-clinical") in better and ("emr", "baseline-emr") not in better
    assert {row["feature"] for row in exact["entries"][0]["analyses"]["subgroups"]} == {
        "site",
        "sex",
        "hpv",
    }


def test_the_other_commands(tmp_path, backend):
    path = cohorts.write(tmp_path / "source", validation=True)
    with Server(tmp_path, env=backend) as server:
        assert (
            "already running" in run("serve", "--home", server.home, env=backend, ok=False).stderr
        )
        organizer, member = (
            commands(server, "o@example.org", "--organizer"),
            commands(server, "m@example.org"),
        )
        leaky = cohorts.write(tmp_path / "leaky", data={"features": {"why": {"column": "cause"}}})
        assert "looks like a leak" in organizer("challenge", "create", leaky, ok=False).stderr
        organizer("challenge", "create", path)
        member("team", "create", "trial", "[bold]A")
        assert "[bold]A  pending" in organizer("team", "list", "trial").stdout
        organizer("team", "approve", "trial", "[bold]A")
        member("download", "trial", "--to", tmp_path)
        cohorts.predictions(pd.read_csv(tmp_path / "validation.csv")).to_excel(tmp_path / "p.xlsx")
        assert (
            "Submissions left: 20"
            in member("submit", "trial", tmp_path / "p.xlsx", "--dry-run").stdout
        )
        assert (
            "validation score is 0."
            in member("submit", "trial", tmp_path / "p.xlsx", "--wait").stdout
        )
        assert (
            "there is no column 'binary'"
            in member("submit", "trial", tmp_path / "train.csv", ok=False).stderr
        )

        organizer("challenge", "close", "trial", ok=False)  # nobody answered the question
        assert "Phase final is open" in organizer("challenge", "close", "trial", input="y\n").stdout
        organizer("challenge", "extend", "trial", "2999-01-01T12:00+02:00")
        member("download", "trial", "--to", tmp_path)
        sent = json.loads(
            member("submit", "trial", tmp_path / "sample_submission.csv", "--json").stdout
        )
        assert "uses no quota" in member("submission", "withdraw", sent["id"]).stdout
        assert "cancelled" in member("submission", "list", "trial").stdout
        assert "serves scoring" in organizer("challenge", "jobs", "trial").stdout
        assert "closed phase practice" in organizer("challenge", "audit", "trial").stdout

        login = {"XDG_CONFIG_HOME": str(tmp_path / "config")}
        token = run(
            "admin", "new-token", "m@example.org", "--home", server.home, env=backend
        ).stdout.split()[-1]
        assert "not valid" in member("challenge", "list", ok=False).stderr
        run("login", server.url, env=login | {"SURVARENA_TOKEN": token})
        assert "A simulated trial" in run("challenge", "list", env=login).stdout
        elsewhere = login | {"SURVARENA_URL": server.url.replace("127.0.0.1", "localhost")}
        assert "A simulated trial" not in run("challenge", "list", env=elsewhere).stdout
        assert (tmp_path / "config" / "survarena" / "login.json").stat().st_mode & 0o077 == 0
        workers = server.process.children()
        assert len(workers) == 3 and server.stop() == 0
        assert not any(worker.is_running() for worker in workers)
        assert "cannot reach" in run("challenge", "list", env=login, ok=False).stderr
    assert "Traceback" not in server.log.read_text()
