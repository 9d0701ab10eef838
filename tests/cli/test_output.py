"""What commands write to files and to the terminal."""

import json
import os
import stat
from pathlib import Path

import pytest

import seqarena
from seqarena.cli import main
from tests import toys

ESCAPE = "\x1b]0;title\x07\x1b[2J\x9b31m"
SPELLED = r"\x1b]0;title\x07\x1b[2J\x9b31m"


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("output") / "bundle"
    seqarena.fit(toys.reviews(labels=(f"good{ESCAPE}", "bad")), family="tfidf", output=folder)
    return folder


@pytest.fixture
def inputs(command):
    Path("in/deeper").mkdir(parents=True)
    for name in ("in/a.csv", "in/deeper/b.csv"):
        Path(name).write_text("text\na superb story\n")


@pytest.mark.parametrize("data", ["in", "in/*.csv", "in/**/*.csv", "in/a.csv"])
@pytest.mark.parametrize("output", ["in/a.csv", "in/deeper/../a.csv", "absent/../in/a.csv", "link.csv"])
def test_predictions_never_replace_an_input(command, bundle, inputs, data, output):
    Path("link.csv").symlink_to("in/a.csv")
    assert "would overwrite the data" in command("predict", bundle, data, "--output", output, status=2)
    assert Path("in/a.csv").read_text() == "text\na superb story\n"


def test_predictions_never_replace_a_file_of_the_model(command, bundle):
    refusal = command("predict", bundle, "--text", "fine", "--output", bundle / "manifest.json", status=2)
    assert "a file in the model's folder" in refusal


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_output_keeps_its_permissions_and_goes_through_a_link(command, bundle, inputs, name):
    (target := Path("private", name)).parent.mkdir()
    target.touch(mode=0o600)
    Path(name).symlink_to(target)
    command("predict", bundle, "in", "--output", name)
    assert Path(name).is_symlink()
    assert target.stat().st_size > 0
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    assert list(target.parent.iterdir()) == [target]


def test_output_that_is_no_ordinary_file_is_left_alone(command, bundle, inputs):
    os.mkfifo("out.csv")
    assert "not an ordinary file" in command("predict", bundle, "in", "--output", "out.csv", status=2)
    assert Path("out.csv").is_fifo()


def test_samples_do_not_replace_another_file(command):
    command("samples", "data")
    command("samples", "data")
    Path("data/co2.csv").write_text("mine")
    assert "co2.csv exists" in command("samples", "data", status=2)
    assert Path("data/co2.csv").read_text() == "mine"


def test_escape_codes_in_a_label_are_spelled_out_but_in_files_and_json(command, bundle):
    asked = ["predict", bundle, "--text", "a superb story"]
    assert f"good{SPELLED}" in (printed := command(*asked))
    assert printed.replace("\n", "").isprintable()
    assert json.loads(command(*asked, "--json"))["predictions"][0]["label"] == f"good{ESCAPE}"
    command(*asked, "--output", "out.txt")
    assert Path("out.txt").read_text() == f"good{ESCAPE}\n"


def test_escape_codes_in_a_header_reach_neither_a_table_nor_a_message(command):
    frame = toys.reviews(labels=(f"good{ESCAPE}", "bad")).rename(columns={"text": f"text{ESCAPE}"})
    frame.to_csv("reviews.csv", index=False)
    for printed in (command("inspect", "reviews.csv"), command("inspect", "reviews.csv", "--target=text_", status=2)):
        assert r"\x1b" in printed
        assert printed.replace("\n", "").isprintable()


def test_escape_codes_in_a_stray_argument_are_spelled_out(capsys):
    """As when a shell expands `*.csv` to several names."""
    with pytest.raises(SystemExit):
        main(["inspect", "a.csv", f"b{ESCAPE}.csv"])
    assert SPELLED in capsys.readouterr().err


def test_a_reading_flag_is_refused_where_no_table_is_read(command, bundle):
    message = command("predict", bundle, "--text", "fine", "--missing", "-9999,-1", status=2)
    assert "--missing says how to read a table" in message
