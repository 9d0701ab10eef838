"""Secrets in the data's address. A whole run is in tests/end_to_end/test_secrets.py."""

import gzip
import json

import pytest

import seqarena
from tests import toys
from tests.file_server import files_holding, serving_files
from tests.serving.harness import STORED

CLASSIFIER = STORED / "classify-tfidf"
AWKWARD = "SECRET/@#?&,: +é=%"


@pytest.fixture
def server(tmp_path, monkeypatch):
    (folder := tmp_path / "served").mkdir()
    (folder / "lines.txt").write_text("a superb story\nthe plot, was awful\n")
    (folder / "lines.txt.gz").write_bytes(gzip.compress((folder / "lines.txt").read_bytes()))
    toys.reviews().to_csv(folder / "reviews.csv", index=False)
    with serving_files(folder) as running:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://{running.host}")
        yield running


@pytest.fixture
def predict(command):
    return lambda address, status=0: command("predict", CLASSIFIER, address, "--json", status=status)


@pytest.mark.parametrize(
    ("address", "value", "login", "query"),
    [
        ("http://ann:${V}@HOST/lines.txt", f"{AWKWARD}41", f"ann:{AWKWARD}41", {}),
        ("http://${V}@HOST/lines.txt", "SECRET", "SECRET:", {}),
        ("http://HOST/lines.txt?id=7&token=${V}", AWKWARD, "", {"id": "7", "token": AWKWARD}),
        ("http://HOST/lines.txt?sig=${V}", "a%2Bb%3D", "", {"sig": "a+b="}),
        ("http://HOST/lines.txt?${V}", "se=9&sig=a%2Bb", "", {"se": "9", "sig": "a+b"}),
        ("http://HOST/${V}", "lines.txt.gz", "", {}),
        ("${V}", "http://ann:SE/CRET@HOST/lines.txt?sig=1", "ann:SE/CRET", {"sig": "1"}),
        ("http://ann:SE/C#R,E?T@HOST/lines.txt", "", "ann:SE/C#R,E?T", {}),
        ("http://ann:SE@CRET%2F@HOST/lines.txt", "", "ann:SE@CRET/", {}),
    ],
)
def test_the_server_gets_the_secret_as_it_was_meant(server, predict, monkeypatch, address, value, login, query):
    monkeypatch.setenv("V", value.replace("HOST", server.host))
    assert len(json.loads(predict(address.replace("HOST", server.host)))["predictions"]) == 2
    assert server.requests == [(login, query)]


def test_each_file_of_an_experiment_gets_its_variables(server, monkeypatch, tmp_path):
    monkeypatch.setenv("PASSWORD", AWKWARD)
    (tmp_path / "served" / "a.de").write_text("".join(f"Haus {n} Baum {n * n}\n" for n in range(100)))
    (tmp_path / "served" / "a.en").write_text("".join(f"house {n} tree {n * n}\n" for n in range(100)))
    pair = f"http://ann:${{PASSWORD}}@{server.host}/a.de,http://bob:SE,CRET@{server.host}/a.en?token=SECRET"
    (file := tmp_path / "pairs.yaml").write_text(f"data:\n  path: {pair}\n")
    outline = seqarena.inspect(file)
    assert (outline["task"], outline["rows"]) == ("translate", 100)
    assert [login for login, _ in server.requests] == [f"ann:{AWKWARD}", "bob:SE,CRET"]
    assert "CRET" not in json.dumps(outline)


def test_a_model_is_not_named_after_a_secret(server, tmp_path):
    fitted = seqarena.fit(f"http://ann:SE?CRET@{server.host}/reviews.csv", family="majority", output=tmp_path / "out")
    assert fitted.model.name == "reviews"
    assert files_holding("CRET", tmp_path / "out") == []


def test_a_password_does_not_follow_a_redirect_to_another_server(server, predict, tmp_path):
    with serving_files(tmp_path / "served") as other:
        predict(f"http://ann:SECRET@{server.host}/a.txt?to=http://{other.host}/lines.txt")
    assert other.requests == [("", {})]


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("http://ann:SE/CRET@HOST/absent.csv?id=7&token=SECRET", "/absent.csv?id=7: the server said 403"),
        ("http://HOST/${V}/a.csv?token=${V}", "/${V}/a.csv?token=${V}: the server said 403"),
        ("http://HOST/a.csv?to=http://[${V}", "Cannot download"),
        ("http://HOST/a.csv?token=${UNSET_HERE}", "needs UNSET_HERE, which is not set"),
        ("${V}", "Cannot fetch ${V}"),
        ("http://ann:SECRET@/a.csv", "not a valid"),
        ("http://ann:SECRET@[/a.csv", "not a valid"),
        ("http://ann:S@E/CRET@HOST/lines.txt", "as %40"),
        ("s3://key:SE/CRET@bucket/a.csv", "Set AWS_ACCESS_KEY_ID"),
    ],
)
def test_a_refusal_names_the_cause_and_no_secret(server, predict, monkeypatch, address, cause):
    monkeypatch.setenv("V", "SECRET")
    refusal = predict(address.replace("HOST", server.host), status=2)
    assert cause in refusal
    assert "CRET" not in refusal.replace("AWS_SECRET_ACCESS_KEY", "")


def test_a_broken_experiment_file_is_not_quoted(command, tmp_path):
    (tmp_path / "a.yaml").write_text("data: {path: http://ann:SECRET@h/a?id=7\n")
    refusal = command("inspect", "a.yaml", status=2)
    assert "line 1" in refusal
    assert "CRET" not in refusal


@pytest.mark.parametrize("flag", ["--storage=s3://key:SECRET@bucket/runs", "--address=ann:SECRET@HOST"])
def test_a_secret_in_the_storage_or_in_rays_address_is_refused(server, command, tmp_path, flag):
    assert "SECRET@" not in command("run", "sample:airline", flag.replace("HOST", server.host), status=2)
    assert not (tmp_path / "arena").exists()


@pytest.mark.parametrize("start", [["submit"], ["schedule", "add", "--cron=@daily"]])
@pytest.mark.parametrize(
    ("arguments", "form"),
    [
        (["https://ann:SECRET@data.example/a.csv"], "'https://ann:${PASSWORD}@data.example/a.csv'"),
        (["s3://b/a.csv", "--test=https://data.example/a?id=7&sig=SECRET"], "'https://data.example/a?id=7&sig=${SIG}'"),
        (["s3://b/a.de,https://SECRET@data.example/a.en"], "'https://${TOKEN}@data.example/a.en'"),
        (["a.yaml"], "'https://data.example/a?api_key=${API_KEY}'"),
    ],
)
def test_a_job_or_schedule_refuses_a_secret_and_shows_the_variable(server, command, tmp_path, start, arguments, form):
    (tmp_path / "a.yaml").write_text("data:\n  path: https://data.example/a?api_key=SECRET")
    refusal = command(*start, *arguments, f"--jobs-url=http://{server.host}", status=2)
    assert form in refusal
    assert "SECRET" not in refusal
    assert not (tmp_path / "arena").exists()
