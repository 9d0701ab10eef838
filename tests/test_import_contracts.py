"""Our own two contracts for import-linter must break when they should."""

import pytest
from grimp import ImportGraph

from tests import import_contracts


def graph(*imports):
    made = ImportGraph()
    for module in ["", ".a", ".a.one", ".a.inner", ".a.inner.two", ".b", ".b.three", ".b.four"]:
        made.add_module(f"seqarena{module}")
    for importer, imported in imports:
        made.add_import(importer=f"seqarena.{importer}", imported=f"seqarena.{imported}")
    return made


@pytest.mark.parametrize(
    ("imports", "kept"),
    [
        ([("a.one", "b.three"), ("a.one", "a.inner.two"), ("b.three", "b.four"), ("b.four", "b.three")], True),
        ([("a.inner.two", "b.three"), ("b.four", "a.one")], False),
        ([("a.one", "a.inner.two"), ("a.inner.two", "a.one")], False),
    ],
    ids=["one way", "siblings", "parent and child"],
)
def test_two_folders_may_not_import_each_other(imports, kept):
    assert import_contracts.AcyclicFolders("", {}, {}).check(graph(*imports), False).kept == kept


@pytest.mark.parametrize(
    ("text", "options", "kept"),
    [
        ("a forecast is made", {}, True),
        ("forecast", {}, False),
        ("Give --task classify.", {}, False),
        ("forecast", {"exempt": ["seqarena.a"]}, True),
        ("fill", {"homonyms": ["seqarena.a.one: fill"]}, True),
        ("", {"homonyms": ["seqarena.a.one: fill"]}, False),
    ],
)
def test_no_string_may_name_a_task(text, options, kept, monkeypatch):
    monkeypatch.setattr(import_contracts, "strings", lambda module: [text] * (module == "seqarena.a.one"))
    contract = import_contracts.NoTaskNames("", {}, {"exempt": ["seqarena.b"], **options})
    assert contract.check(graph(), False).kept == kept
