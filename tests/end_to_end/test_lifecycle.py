"""What happens to a workspace over time: runs that meet, a file that changes, a disk that fills."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import toys
from tests.end_to_end.product import SEQARENA, document

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def here(tmp_path_factory):
    return tmp_path_factory.mktemp("lifecycle")


@pytest.fixture(scope="module")
def together(here, address):
    toys.reviews().to_csv(here / "reviews.csv", index=False)
    for name, lines in zip(("pairs.de", "pairs.en"), zip(*toys.reversals(), strict=True), strict=True):
        (here / name).write_text("\n".join(lines) + "\n")
    cnn = ["reviews.csv", "--trials=2", "--set=families={cnn: {width: 16, epochs: 1}}"]
    commands = [cnn, cnn, ["pairs.de,pairs.en", "--name=pairs", "--trials=1", "--families=copy"]]
    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(lambda flags: document("run", *flags, "--address", address, cwd=here), commands))


def test_runs_that_start_together_on_a_new_workspace_all_finish_and_twins_train_once(together):
    assert [(run["name"], run["winner"]["version"]) for run in together] == [
        ("reviews", 1),
        ("reviews", 1),
        ("pairs", 1),
    ]
    assert sorted(run["stages"]["search"] for run in together[:2]) == ["ran", "skipped"]


@pytest.mark.parametrize("place", [0, 2])
def test_a_run_is_reproduced_after_its_file_has_changed_and_gc_has_run(together, here, address, place):
    toys.reviews(seed=1).to_csv(here / "reviews.csv", index=False)
    (here / "pairs.en").unlink(missing_ok=True)
    document("gc", "--versions", cwd=here)
    first = together[place]
    again = document("reproduce", first["mlflow"]["run_id"], "--address", address, cwd=here)

    assert (again["name"], again["stages"]["search"]) == (f"{first['name']}-reproduced", "ran")
    assert again["data_version"] == first["data_version"]
    assert [row["test"] for row in again["leaderboard"]] == [row["test"] for row in first["leaderboard"]]
    assert again["reproduces"]["same"]


def test_a_full_disk_registers_nothing_and_the_run_goes_on_once_there_is_room(tmp_path):
    own_mounts = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run(" ".join([*own_mounts, "true"]), shell=True).returncode:
        pytest.skip("needs a mount namespace, for a small disk")
    toys.reviews().to_csv(tmp_path / "reviews.csv", index=False)
    (tmp_path / "arena" / "mlflow").mkdir(parents=True)
    experiment = {"data": "reviews.csv", "search": {"trials": 1}, "families": {"dense": {"width": 768, "layers": 2}}}
    (tmp_path / "reviews.yaml").write_text(json.dumps(experiment))
    # The registry's artifacts get a disk of their own, on which the winner does not fit.
    script = """
        mount -t tmpfs -o size=2m tmpfs arena/mlflow
        "$@" run reviews.yaml 2>full.txt; echo $? >status.txt
        "$@" models --json >models.json
        mount -o remount,size=400m arena/mlflow
        "$@" run reviews.yaml --json
    """
    done = subprocess.run(
        [*own_mounts, "sh", "-c", script, "sh", *SEQARENA], cwd=tmp_path, capture_output=True, text=True
    )
    said = (tmp_path / "full.txt").read_text()
    assert ((tmp_path / "status.txt").read_text(), "Traceback" in said) == ("1\n", False), said
    assert "No space left on device" in said.splitlines()[-1]
    assert "champion" not in (tmp_path / "models.json").read_text()
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["winner"]["alias"], result["stages"]["search"]) == ("champion", "skipped")
    version = tmp_path / "arena" / "models" / "reviews" / "1"
    links = {file.relative_to(version).parts[0]: file.stat().st_nlink for file in version.rglob("*.safetensors")}
    # The file is small, so its winner was refitted. Each copy is shared with the stages that made it, and the cache.
    assert links == {"bundle": 3, "tested": 4}
