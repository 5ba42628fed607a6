import json

import jsonschema
import pytest
import yaml

from survarena_cohort.challenge_file import ChallengeFile
from survarena_cohort.faults import InputError
from survarena_cohort.tables import Upload
from survarena_cohort.yaml_file import read_yaml
from tests import cohorts
from tests.conftest import ROOT

SCHEMA = json.loads((ROOT / "docs" / "challenge.schema.json").read_text())
TEXT = yaml.safe_dump(cohorts.definition(), sort_keys=False)
FINAL = {"name": "final", "split": "test"}


def read(text):
    return read_yaml(Upload("c.yaml", text.encode()), ChallengeFile)


def test_the_published_schema_is_the_models():
    assert {"$schema": SCHEMA["$schema"]} | ChallengeFile.model_json_schema() == SCHEMA


def test_the_schema_accepts_the_real_example_and_refuses_an_unknown_key(shared):
    example = yaml.safe_load((shared / "examples" / "radcure.yaml").read_text())
    jsonschema.validate(example, SCHEMA)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(example | {"horizon": 24}, SCHEMA)


def test_values_that_yaml_would_convert_stay_as_written():
    levels = "    sex: {column: sex, levels: {No: [No, 010, 1.10, null]}}\n"
    text = TEXT.replace("    sex:\n      column: sex\n", levels)
    assert read(text).data.features["sex"].levels == {"No": ["No", "010", "1.10", "null"]}


def test_defaults_are_private_with_one_test_phase():
    challenge = read(TEXT)
    assert (challenge.public, [(p.split, p.quota) for p in challenge.phases]) == (
        False,
        [("test", 3)],
    )
    assert read(yaml.safe_dump(cohorts.definition(validation=True))).phases[0].quota == 20


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("origin", "orign"), r"c.yaml, line 4: orign: this key is unknown"),
        (TEXT + "slug: again\n", "the key 'slug' is repeated"),
        (TEXT.replace("unit: months", "unit: decades"), r"line 14: data.outcome.time.unit"),
        (TEXT.replace("      unit: months\n", ""), "give either `column` and `unit`"),
        (TEXT.replace("- Alive", "- dead"), "'dead' cannot mean two things"),
        (TEXT.replace("column: age", "column: MRN"), "is the id column"),
        (TEXT.replace("    age:", "    time:"), "other than id, time and event"),
        (TEXT.replace("slug: trial", "slug: My Trial"), "lower-case letters"),
        ("a:\n\tb: 1", "line 2: not valid YAML"),
        ('title: "a\\0b"', "line 1: text may not hold a NUL"),
        ("- a", "must hold `key: value` lines"),
        ("a: " + "[" * 100_000, "nesting"),
        ("a: &a [*a]", "limit of 20 levels"),
        (
            "k0: &k0 [x, x]\n"
            + "".join(f"k{n}: &k{n} [{f'*k{n - 1}, ' * 10}]\n" for n in range(1, 12)),
            "200,000 values",
        ),
        ("#" * 2**21, "bytes, the limit"),
    ],
    ids=range(15),
)
def test_a_bad_file_is_refused_by_line(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"phases": [FINAL, FINAL | {"name": "again"}]}, "exactly one must use the test split"),
        ({"phases": [FINAL, {"name": "v", "split": "validation"}]}, "it must be the last"),
        ({"phases": [{"name": "v", "split": "validation"}, FINAL]}, "needs a validation split"),
        ({"phases": [FINAL | {"closes_at": "2999-01-01 12:00"}]}, "timezone"),
        (
            {"baselines": [{"name": "b", "model": "linear", "features": ["x"]}]},
            "'x' must be listed",
        ),
        ({"split": {"column": "part", "train": ["a"], "test": ["A"]}}, "cannot mean two things"),
        ({"split": {"column": "part", "random": {"test": 0.3}}}, "give `column` with"),
        ({"split": {"date": "seen", "test_from": "3/4/2020"}}, "could be two"),
    ],
)
def test_a_contradictory_protocol_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        read(yaml.safe_dump(cohorts.definition(**changes)))
