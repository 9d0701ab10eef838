"""Registering imported models, in a real MLflow store."""

from pathlib import Path

import pytest

import seqarena
from seqarena.components.base.errors import InputError
from seqarena.pipelines.registry.importing import import_model
from seqarena.runtime.workspace import Workspace
from tests.components.imported.tiny import write_model


def test_the_first_version_is_champion_and_the_same_model_makes_no_other(tmp_path: Path) -> None:
    workspace = Workspace.at(tmp_path / "arena")
    one, other = (write_model(tmp_path / f"model {seed}", "bert", "AutoModel", seed) for seed in (0, 1))
    first = import_model(str(one), "embed", None, workspace, print)
    second = import_model(f"hf:{other}", "embed", "model_0", workspace, print)
    assert [(r["name"], r["version"], r["alias"]) for r in (first, second)] == [
        ("model_0", 1, "champion"),
        ("model_0", 2, "challenger"),
    ]
    assert import_model(str(one), "embed", None, workspace, print) == first
    (workspace.root / "models" / "model_0" / "1 copy").mkdir()  # as a file manager leaves
    assert workspace.versions("model_0") == [1, 2]
    assert str(tmp_path) not in (Path(first["bundle"]) / "manifest.json").read_text()

    champion, challenger = (seqarena.load(name, workspace=workspace.root) for name in ("model_0", "model_0@challenger"))
    assert (champion.version, champion.family) == (1, "imported:model 0")
    assert champion.predict("the cat") != challenger.predict("the cat")


@pytest.mark.parametrize(
    ("model", "task", "prefix", "cause"),
    [
        ("maker/absent", "embed", None, "offline"),
        ("./no/such/folder", "tag", None, "neither a folder nor"),
        ("maker/absent", "tag", "label: ", "A prefix is for"),
    ],
)
def test_a_refusal_leaves_nothing_behind(model: str, task: str, prefix: str | None, cause: str, tmp_path: Path) -> None:
    with pytest.raises(InputError, match=cause):
        import_model(model, task, None, Workspace.at(tmp_path / "arena"), print, prefix)
    assert not (tmp_path / "arena").exists()
