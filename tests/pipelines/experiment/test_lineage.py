"""DVC itself: the claims that a killed one leaves, and what it does with shared files."""

import hashlib
import json
import os
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from seqarena.components.base.errors import InputError
from seqarena.pipelines.experiment import lineage
from seqarena.runtime.links import LARGE, share
from seqarena.runtime.workspace import Workspace, write_atomically
from tests.end_to_end.product import eventually
from tests.runtime.test_links import write_into

WAITING = "stages: {copy: {cmd: 'touch began; read word && echo $word > out', outs: [out]}}"


@contextmanager
def reproducing(project):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    environment = {**os.environ, **lineage.environment(project), "SHELL": "/bin/sh"}
    with subprocess.Popen([*lineage.DVC, "repro"], cwd=project, env=environment, text=True, **pipes) as dvc:
        yield dvc


@pytest.fixture
def project(tmp_path):
    lineage.configure(project := tmp_path / "project", Workspace(tmp_path / "arena"), None)
    (project / "dvc.yaml").write_text(WAITING)
    (project / ".dvc" / "tmp").mkdir()
    return project


@pytest.fixture
def claims(project):
    return project / ".dvc" / "tmp" / "rwlock"


def test_claims_hold_while_dvc_lives_and_go_before_it_is_reaped(project, claims):
    with reproducing(project) as first:
        eventually((project / "began").exists)
        lineage.forget_dead_claims(project)
        assert str(first.pid) in claims.read_text()

        first.kill()
        eventually(lambda: psutil.Process(first.pid).status() == psutil.STATUS_ZOMBIE)
        lineage.forget_dead_claims(project)
        with reproducing(project) as second:
            _, complaint = second.communicate("again\n")
    assert second.returncode == 0, complaint
    assert (project / "out").read_text() == "again\n"


@pytest.mark.parametrize("length", [None, 30, 0], ids=["whole", "cut short", "empty"])
def test_claims_go_when_their_process_id_is_now_another_programs(project, claims, length):
    claims.write_text(json.dumps({"write": {"out": {"pid": os.getpid(), "cmd": "dvc repro"}}})[:length])
    lineage.forget_dead_claims(project)
    assert not claims.exists()


SHARING = f"""
from pathlib import Path
from seqarena.pipelines.experiment.project import Project

Path("out").mkdir()
for name, size in [("weights", {LARGE}), ("twin", {LARGE}), ("small", 10)]:
    Path("out", name).write_bytes(b"w" * size)
Project(Path.cwd()).share_outputs()
"""


def test_dvc_keeps_shared_outputs_and_runs_the_stage_of_a_damaged_one_again(tmp_path):
    workspace = Workspace(tmp_path)
    lineage.configure(project := workspace.experiment("any"), workspace, None)
    (project / "stage.py").write_text(SHARING)
    stage = {"cmd": f"'{sys.executable}' stage.py", "deps": ["stage.py"], "outs": ["out"]}
    (project / "dvc.yaml").write_text(json.dumps({"stages": {"fit": stage}}))
    for is_damaged in (False, True):
        assert lineage.forget_damaged_outputs(workspace, project) == is_damaged
        with reproducing(project) as dvc:
            _, complaint = dvc.communicate()
        assert dvc.returncode == 0, complaint
        links = {file.name: file.stat().st_nlink for file in (project / "out").iterdir()}
        assert links == {"weights": 3, "twin": 3, "small": 1}
        assert not lineage.forget_damaged_outputs(workspace, project)

        assert (project / "out" / "weights").read_bytes() == b"w" * LARGE
        write_into(project / "out" / "weights")


def test_a_versions_data_is_restored_as_a_copy_and_never_from_a_damaged_file(tmp_path):
    (workspace := Workspace(tmp_path)).create()
    write_atomically(rows := workspace.experiment("any") / "rows", content := b"r" * LARGE)
    share(workspace, rows)
    out = {"path": "rows", "hash": "md5", "md5": hashlib.md5(content).hexdigest(), "size": LARGE}
    version = workspace.version("any", 1)
    write_atomically(version / lineage.LOCK, json.dumps({"stages": {"ingest": {"outs": [out]}}}))
    write_atomically(version / lineage.EXPERIMENT, "{}")
    restored = lineage.restore(workspace, version, "rows", tmp_path / "restored")
    write_into(rows)
    assert restored.read_bytes() == content
    with pytest.raises(InputError, match="not in the workspace's cache"):
        lineage.restore(workspace, version, "rows", tmp_path / "again")
