import subprocess
import sys

HEAVY = {"numpy", "pandas", "pyarrow", "scipy", "sklearn", "torch", "transformers", "ray", "mlflow", "dvc", "fastapi"}


def test_help_shows_the_tasks_parameters_and_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "seqarena", "predict", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "--do-sample" in ran.stdout
    assert "pydantic" in imported
    assert not imported & HEAVY
