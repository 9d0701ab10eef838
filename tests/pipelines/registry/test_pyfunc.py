"""What MLflow is given of a version, and what it is not."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import mlflow
import pytest

import seqarena
from tests.components.imported.tiny import write_model
from tests.registered import register

TAGGER = Path(__file__).parents[2] / "stored" / "v1" / "tag-lookup"


@pytest.fixture(scope="module")
def logged(workspace, client, tmp_path_factory):
    """The folder of a pyfunc that was registered from inside a uv project."""
    project = tmp_path_factory.mktemp("project")
    for name in ("pyproject.toml", "uv.lock"):
        (project / name).write_text("# a private index")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project)
        register(workspace, "places", TAGGER)
    return Path(client.get_model_version_download_uri("places", "1").removeprefix("file://"))


def test_it_requires_our_dependencies_and_not_our_name(logged):
    required = dict(line.split("==") for line in (logged / "requirements.txt").read_text().splitlines())
    assert {"mlflow", "pandas", "pydantic", "python-crfsuite", "torch"} <= required.keys()
    assert not {"seqarena", "ray", "dvc", "pytest"} & required.keys()
    assert "+" not in required["torch"]


def test_it_holds_nothing_of_the_working_folder_or_this_machine(logged, workspace, client):
    assert not [file for file in logged.rglob("*") if file.name in ("pyproject.toml", "uv.lock") or file.is_symlink()]
    assert ": /" not in (logged / "MLmodel").read_text()
    (model,) = client.search_logged_models([client.get_experiment_by_name("places").experiment_id])
    assert not [tag for tag in model.tags if tag.startswith(("mlflow.source", "mlflow.user"))]


def test_it_is_a_few_files_beside_its_bundle(logged):
    """A remote store takes a request for each."""
    assert len([file for file in logged.rglob("*") if file.is_file() and TAGGER.name not in file.parts]) < 10


def test_it_predicts_where_seqarena_is_not_installed(logged, tmp_path):
    # Without `site`, the .pth file of our editable install is not read.
    script = f"""
import importlib.util, json, sys
sys.path.append({sysconfig.get_path("purelib")!r})
if importlib.util.find_spec("seqarena"):
    sys.exit("installed")
import mlflow.pyfunc
predictions = mlflow.pyfunc.load_model(sys.argv[1]).predict(["Ada visited Oslo."])
import seqarena  # the pyfunc's copy, which must serve the rest of the process too
assert seqarena.load(sys.argv[1] + "/artifacts/tag-lookup").predict("Ada visited Oslo.") == predictions
print(json.dumps(predictions))
"""
    done = subprocess.run([sys.executable, "-IBS", "-c", script, logged], cwd=tmp_path, capture_output=True, text=True)
    if done.stderr == "installed\n":
        pytest.skip("needs an editable install, which a process can leave out")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == seqarena.load(TAGGER).predict("Ada visited Oslo.")


def callers_state():
    variables = {name: value for name, value in os.environ.items() if name.startswith("MLFLOW")}
    return variables, mlflow.get_tracking_uri(), mlflow.last_logged_model()


def test_registering_passes_on_none_of_mlflows_advice(workspace, recwarn):
    register(workspace, "quiet", TAGGER)
    assert not [warning for warning in recwarn if warning.category is UserWarning]


def test_importing_leaves_the_callers_own_run_as_it_was(workspace, client, tmp_path, monkeypatch):
    folder = write_model(tmp_path / "encoder", "bert", "AutoModel")
    monkeypatch.chdir(tmp_path)
    mlflow.set_tracking_uri(workspace.tracking_uri)
    try:
        with mlflow.start_run(experiment_id=client.create_experiment("the user's own")) as run:
            before = callers_state()
            imported = seqarena.import_model(folder, task="embed", workspace=workspace.root)
            seqarena.load("encoder/1", workspace=workspace.root)
            assert callers_state() == before
            assert mlflow.active_run().info.run_id == run.info.run_id != imported["mlflow"]["run_id"]
            assert client.get_run(run.info.run_id).info.status == "RUNNING"
    finally:
        mlflow.set_tracking_uri(None)
    assert not client.get_run(run.info.run_id).outputs.model_outputs
