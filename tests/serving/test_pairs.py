"""A classifier that was trained on pairs, over HTTP and on the command line."""

import pytest

import seqarena
from seqarena.cli import main
from tests import toys
from tests.serving.harness import serving


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs") / "entails"
    seqarena.fit(toys.reviews(60).assign(text_pair="it was good"), family="majority", output=folder)
    return folder


@pytest.mark.anyio
async def test_it_warms_up_and_answers_one_text_with_422(pairs):
    async with serving(pairs) as server:
        both, one = await server.ask({"text": "fine", "text_pair": "good"}), await server.ask("fine")
    assert (both.status_code, one.status_code) == (200, 422)
    assert "trained on pairs" in one.json()["error"]


def test_the_command_line_refuses_one_text(pairs, capsys):
    assert main(["predict", str(pairs), "--text", "fine"]) == 2
    assert "trained on pairs" in capsys.readouterr().err
