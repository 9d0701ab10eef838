import csv

import pytest

from seqarena.components.core import catalog
from seqarena.pipelines.bulk.output import write_predictions


@pytest.mark.parametrize(("text", "cell"), [("=A1", "'=A1"), ("@a", "'@a"), ("-1", "-1"), ("a\r=A1", "a\n=A1")])
def test_no_text_becomes_a_formula(tmp_path, text, cell):
    write_predictions({}, [[{"text": text}]], catalog.task_class("translate").Response, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["text"], [cell]]
