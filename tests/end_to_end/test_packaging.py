import json
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile

from tests.end_to_end.manual import follow
from tests.end_to_end.product import CHECKOUT, document, free_port

UV = [sys.executable, "-m", "uv", "--quiet", "--offline"]


def test_the_wheel_is_whole_and_runs_the_tutorial_outside_the_checkout(tmp_path):
    # `uv build` goes through the sdist, which is where folders behind symlinks get lost.
    subprocess.run(
        [*UV, "build", "--no-build-isolation", "--python", sys.executable, "-o", tmp_path, CHECKOUT], check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    folders = ("components", "pipelines", "serving")
    sources = {f"seqarena/{file.relative_to(CHECKOUT)}" for top in folders for file in (CHECKOUT / top).rglob("*.py")}
    assert sources <= set(zipfile.ZipFile(wheel).namelist())

    # The new environment borrows our dependencies. A folder named in a .pth file brings no editable install along.
    subprocess.run([*UV, "venv", "--python", sys.executable, tmp_path / "env"], check=True)
    subprocess.run([*UV, "pip", "install", "--no-deps", "--python", tmp_path / "env", wheel], check=True)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    # The budgets are spent before the search begins, on any machine. test_manual.py follows the page as it is typed.
    tutorial = re.sub(r"--budget \w+", "--budget 1ms", (CHECKOUT / "docs" / "tutorial.md").read_text())
    tutorial = tutorial.replace("8000", str(free_port())).partition("## Try a series that cannot")[0]
    (tmp_path / "empty").mkdir()
    printed = [text for _, text in follow(tutorial, tmp_path / "empty", tmp_path / "env" / "bin")]
    assert "too small for more than the baselines" in printed[1]
    assert all("1961-03-01" in text for text in printed[2:4])
    assert len(json.loads(printed[-1])["predictions"][0]["quantiles"]["0.9"]) == 3
    result = document("report", "airline", cwd=tmp_path / "empty")
    assert {row["family"] for row in result["leaderboard"]} >= {"naive", "seasonal_naive", "ets", "theta"}
    assert "lstm" in {absent["family"] for absent in result["skipped"]}


def test_data_dvc_pins_the_samples_that_the_checkouts_pipeline_reads(tmp_path):
    (tmp_path / ".dvc").mkdir()
    (tmp_path / ".dvc" / "config").write_text("[core]\nno_scm = true\n")
    shutil.copytree(CHECKOUT / "pipelines", tmp_path / "pipelines", ignore=shutil.ignore_patterns("*.py", "*.lock"))
    document("samples", "data", cwd=tmp_path)
    for arguments in (["add", "data"], ["repro", "--dry", "pipelines/dvc.yaml"]):
        subprocess.run([sys.executable, "-m", "dvc", "--quiet", *arguments], cwd=tmp_path, check=True)
    assert (tmp_path / "data.dvc").read_text() == (CHECKOUT / "data.dvc").read_text()
