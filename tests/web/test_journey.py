"""A whole challenge in Chromium, from the first password to the paper. Patients are simulated."""

import re
import zipfile
from datetime import UTC, datetime, timedelta

import pandas as pd

import survarena
from survarena import Client
from survarena_cohort import baselines
from tests import cohorts
from tests.processes import run
from tests.sites import hospital
from tests.web.people import PASSWORD, SHOTS, Person

AT = "/challenges/trial"


def create(organizer, folder):
    frame = cohorts.table(1500).assign(
        volume=lambda rows: (rows["age"] % 7 + rows["age"] / 20).round(1)
    )
    frame.to_csv(table := folder / "simulated.csv", sep=";", decimal=",", index=False)
    organizer.follow("New challenge").inspect("new").fill(Table_of_patients=table).press("Upload")
    organizer.fill(Title="Simulated head and neck trial", Short_name="trial", Endpoint="death")
    organizer.fill(
        Time_counts_from="diagnosis", Patient_id="mrn", Its_unit="Months", Event="status"
    )
    organizer.fill(**{"Follow-up time": "months", "Split the patients": "By a column"})
    organizer.fill(
        Column_of_the_split="part", age=True, stage=True, sex=True, volume=True, cause=True
    )
    parts = {"train": "Training", "val": "Validation", "test": "Test"}
    organizer.fill(**{f"part “{value}”": meaning for value, meaning in parts.items()})
    organizer.fill(Description="All patients are **simulated**.\n\n- Age\n- Stage")
    organizer.fill(**{"Data-use agreement": "Do not try to identify anyone."})
    organizer.fill(Final_deadline=f"{datetime.now(UTC) + timedelta(days=30):%Y-%m-%d}T18:00")
    organizer.press("Check the challenge").sees("Say which values of the event's column")
    organizer.fill(**{"status “Dead”": "The event occurred", "status “Alive”": "Censored"})
    organizer.inspect("new-columns").press("Check the challenge").sees("cause) looks like a leak")
    assert organizer.page.get_by_role("button", name="Open the challenge").count() == 0
    organizer.inspect("new-refused").follow("Change something")
    organizer.page.get_by_label("cause", exact=True).uncheck()
    organizer.press("Check the challenge").sees("Read 1,500 rows").inspect("new-findings")
    organizer.press("Open the challenge").sees("The challenge is created")


def submit(person, folder, split, name, noise):
    features = pd.read_csv(person.go(f"{AT}/team").download(f"{split}.csv"))
    cohorts.predictions(features, noise).to_csv(file := folder / f"{name}.csv", index=False)
    return person.fill(File=file, Name_of_the_entry=name)


def test_a_whole_challenge(embedded, browser, tmp_path, monkeypatch):
    quick = {
        n: baselines.BUILT_IN[n] for n in ("baseline-emr", "baseline-volume", "fuzzy-emr-volume")
    }
    monkeypatch.setattr(baselines, "BUILT_IN", quick)
    embedded.keep_working()
    url, home = embedded.url, embedded.installation.settings.home
    added = run("admin", "add-user", "organizer@example.org", "--organizer", "--home", home).stdout
    organizer = Person(browser, url, timezone_id="America/Toronto", locale="en-GB")
    organizer.go("/").inspect("home-empty").go(re.search(r"/tickets/\w+", added)[0]).inspect(
        "ticket"
    )
    organizer.fill(New_password=PASSWORD).press("Set the password")
    create(organizer, tmp_path)
    organizer.sees(re.compile(r"Deadline .*18:00 (GMT-[45]|E[SD]T)")).inspect("manage")
    for part in ("teams", "submissions", "sites", "queue", "settings", "correct"):
        organizer.go(f"{AT}/manage/{part}").inspect(f"manage-{part}-empty")

    alpha, beta, friend = (Person(browser, url) for _ in range(3))
    alpha.go("/sign-in").inspect("sign-in").follow("Forgot your password?").inspect("reset")
    alpha.go(f"/sign-up?next={AT}").inspect("sign-up").sign_up("alpha@example.org").inspect(
        "outside"
    )
    alpha.fill(Name_of_the_new_team="Alpha lab").press("Create the team").sees(
        "awaits an organizer"
    )
    beta.go(f"/sign-up?next={AT}").sign_up("beta@example.org")
    beta.fill(Name_of_the_new_team="ALPHA LAB").press("Create the team").sees("is taken")
    beta.fill(Name_of_the_new_team="Beta group").press("Create the team")
    link = alpha.fill(Invite_someone="friend@example.org").press("Invite").inspect("secret").secret
    friend.go(link).inspect("invitation").fill(New_password=PASSWORD).press("Accept").sees(
        "Alpha lab"
    )
    organizer.go(f"{AT}/manage/teams").inspect("manage-teams")
    organizer.press("Approve Alpha lab").press("Approve Beta group").follow("Manage Beta group")
    organizer.inspect("manage-team")
    organizer.go(f"{AT}/manage").fill(Announcement="The data are *ready*.").press("Announce")

    for person in (alpha, beta):
        person.go(f"{AT}/team").inspect("team-agreement").fill(I_have_read=True).press("Accept")
    alpha.inspect("team-empty").go(f"{AT}/leaderboard?phase=final").inspect("leaderboard-hidden")
    alpha.go(f"{AT}/validation").inspect("validation-empty")
    (bad := tmp_path / "bad.csv").write_text("id,binary\nnobody,1.2\n")
    alpha.go(f"{AT}/team").fill(File=bad, Name_of_the_entry="bad").press("Submit")
    alpha.sees("row 2, column 'binary': '1.2' is not a probability").inspect("team-faults")
    submit(alpha, tmp_path, "validation", "try", 1).press("Only check the file").sees("is valid")
    alpha.press("Submit").sees("Team's score: 0.")
    alpha.sees("19 of 20").go(f"{AT}/leaderboard").sees("Alpha lab").inspect("ladder")
    organizer.go(f"{AT}/manage").press("Close phase practice")

    for person, name, noise in ((alpha, "careful", 0.2), (alpha, "hasty", 1), (beta, "noisy", 4)):
        submit(person, tmp_path, "test", name, noise).unfold("Describe it")
        person.fill(Clinical_record=True, Method=f"A {name} regression").press("Submit")
    submit(beta, tmp_path, "test", "copied", 0.6).press("Submit").sees("1 of 3")
    submit(beta, tmp_path, "test", "mistake", 9).press("Submit").follow("mistake").sees("scored")
    beta.inspect("submission").press("Withdraw").sees("cancelled")
    beta.go(f"{AT}/team").sees("1 of 3").inspect("team")
    organizer.go(f"{AT}/manage/submissions").inspect("manage-submissions").follow("copied")
    organizer.unfold("Disqualify").fill(Reason="It used outside data.").press("Disqualify")
    organizer.go(f"{AT}/manage").press("Close phase final").follow("Settings").follow(
        "Make a correction"
    )
    organizer.fill(What_was_wrong="The threshold was too high.", **{"High-risk threshold": "0.4"})
    organizer.press("Correct the challenge").sees("version 2").follow("Queue").sees(
        "No job is unfinished"
    )

    for name, seed in (("North hospital", 7), ("South hospital", 8)):
        organizer.go(f"{AT}/manage/sites").fill(Name_of_the_site=name).press("Register").follow(
            "Done"
        )
        card = organizer.page.locator(
            "section", has=organizer.page.get_by_role("heading", name=name)
        )
        hospital.table(220, seed).to_csv(table := tmp_path / "patients.csv", index=False)
        (file := tmp_path / "site.yaml").write_text(str(hospital.definition(absent=["volume"])))
        card.get_by_text("You hold its cohort").click()
        organizer.fill(Cohort_file=file, Its_tables=table).press("Upload the cohort").sees(
            "uploaded"
        )
        for entry in ("baseline-emr", "fuzzy-emr-volume"):
            card.get_by_label(entry).check()
        organizer.press("Send the request").sees("careful, hasty, noisy: it is only a file")
    organizer.go(f"{AT}/manage/queue").sees("No job is unfinished")
    organizer.go(f"{AT}/leaderboard").sees("Only organizers see").follow("careful").sees(
        "AUROC over time"
    )
    organizer.inspect("entry-exact").go(f"{AT}/manage").press("Publish the results").inspect(
        "manage-done"
    )
    organizer.go(f"{AT}/manage/sites").inspect("manage-sites")
    for name in ("North", "South"):
        organizer.press(f"Release the results {name} hospital")

    beta.go("/").inspect("home").follow("Simulated head and neck trial").inspect("overview")
    beta.follow("Leaderboard").sees("It used outside data.").inspect("leaderboard")
    assert list(pd.read_csv(beta.download("Download as CSV")).query("~baseline")["name"]) == [
        "careful",
        "hasty",
        "noisy",
    ]
    beta.fill(Volume=True, Sort_by="Brier").page.get_by_role("button", name="Apply").click()
    beta.page.wait_for_url("**uses=volume*")
    assert beta.page.locator(".ranks tbody a").all_inner_texts() == ["baseline-volume"]
    beta.follow("Leaderboard").follow("careful").sees("Kaplan-Meier").inspect("entry")
    beta.follow("Compare with another").inspect("compare-empty")
    beta.page.get_by_label("Second entry").select_option(index=5)
    beta.page.get_by_role("button", name="Compare").click()
    beta.sees("Difference").inspect("compare").follow("Other sites").sees("Pooled")
    beta.unfold("Case mix").inspect("validation")

    report = organizer.go(f"{AT}/manage").download("Tables, figures and methods")
    with zipfile.ZipFile(report) as archive:
        names = set(archive.namelist())
        archive.extractall(SHOTS or tmp_path)
    parts = "cohort", "table-1", "figure-2", "figure-3", "figure-5"
    assert names >= {"methods.txt", *(f"{p}.{e}" for p in parts for e in ("svg", "pdf", "csv"))}
    export = organizer.inspect("archive").go(f"{AT}/manage").download("Archive to verify")
    verified = survarena.verify(export)
    assert verified["problems"] == []
    beta.go(AT).sees(verified["outcomes_hash"]).sees(verified["protocol_hash"]).sees(
        verified["inputs"]
    )
    organizer.go(f"{AT}/manage/audit").sees("downloaded the export").inspect("manage-audit")

    token = alpha.go("/account").fill(Name_of_a_new_token="laptop").press("Create a token").secret
    with Client(url, token) as client:
        assert client.whoami()["email"] == "alpha@example.org"
    alpha.follow("Done").inspect("account").press("Sign out").follow("Sign in")
    alpha.fill(**{"E-mail address": "alpha@example.org", "Password": "wrong"}).press(
        "Sign in"
    ).sees("is wrong")
    alpha.fill(Password=PASSWORD).press("Sign in").sees("you take part")
    organizer.go(f"{AT}/manage/settings").fill(Type_trial="trial").press("Delete for good").sees(
        "are deleted"
    )
    assert [path for path in (home / "files").rglob("*") if path.is_file()] == []
    alpha.go(AT).inspect("refusal")
    assert "404" in browser.errors.pop()
