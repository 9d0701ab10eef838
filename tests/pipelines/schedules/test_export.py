import re

import pytest
import yaml

from seqarena.cli.parser import build_parser
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.schedules.kubernetes import object_name
from tests.pipelines.schedules.conftest import result

DATA = "s3://bucket/sales.csv"


@pytest.fixture
def export(command):
    def export(data=DATA, *flags, cron="@daily", status=0):
        command("schedule", "add", data, "--name=sales", "--cron", cron, *flags)
        printed = command("schedule", "export", "sales", status=status)
        return printed if status else list(yaml.safe_load_all(printed))

    return export


def test_the_pod_makes_the_same_schedule_of_the_same_experiment_and_holds_no_secret(export, command, store, tmp_path):
    (tmp_path / "sales.yaml").write_text(
        f"data: {DATA}\nfamilies: {{lstm: {{width: {{low: 8, high: 64}}}}, ets: {{}}}}"
    )
    flags = ["--timezone=Asia/Tokyo", "--jobs-url=http://head:8265", "--promote", "--timeout=90m", "--horizon=3"]
    files, job = export("sales.yaml", *flags, "--webhook=https://chat.example/SECRET", "--on-failure=page SECRET")
    assert "SECRET" not in str([files, job])
    assert [job["spec"][key] for key in ("schedule", "timeZone", "concurrencyPolicy")] == [
        "0 0 * * *",
        "Asia/Tokyo",
        "Forbid",
    ]

    (mounted := tmp_path / "experiment.yaml").write_text(files["data"]["experiment.yaml"])
    assert Experiment.build(str(mounted), {}) == Experiment.build("sales.yaml", {"horizon": 3})
    pod, original = job["spec"]["jobTemplate"]["spec"]["template"]["spec"], store.get("sales")
    expanded = {"/experiment/experiment.yaml": mounted, "--webhook=$(WEBHOOK)": f"--webhook={original.webhook}"}
    command(*(expanded.get(word, word) for word in pod["initContainers"][0]["command"][1:]))
    kept = {"name", "timezone", "jobs_url", "promote", "timeout_seconds", "webhook"}
    assert store.get("sales").model_dump(include=kept) == original.model_dump(include=kept)
    assert build_parser().parse_args(pod["containers"][0]["command"][1:]).name == "sales"


@pytest.mark.parametrize(("flags", "hours"), [(["--timeout=3h"], 3), ([], 24), (["--budget=20h"], 40)])
def test_a_pod_times_out_with_an_alert_before_kubernetes_ends_it_and_an_evicted_one_is_replaced(export, flags, hours):
    job = export(DATA, *flags)[1]["spec"]["jobTemplate"]["spec"]
    pod = job["template"]["spec"]
    assert f"--timeout={hours * 3600.0}s" in pod["initContainers"][0]["command"]
    assert hours * 3600 < job["activeDeadlineSeconds"] <= (hours + 1) * 3600
    evicted = job["podFailurePolicy"]["rules"][0]
    assert (evicted["action"], evicted["onPodConditions"][0]["type"]) == ("Ignore", "DisruptionTarget")
    assert build_parser().parse_args(pod["containers"][0]["command"][1:]).attach


@pytest.mark.parametrize(
    ("cron", "expected"),
    [("0 3 * * 5-7", "0 3 * * 0,5,6"), ("0 3 1,15 JUL MON", "0 3 1,15 JUL MON"), ("*/5 * */2 * *", "*/5 * */2 * *")],
)
def test_the_timetable_is_put_in_the_dialect_of_kubernetes(export, cron, expected):
    assert export(cron=cron)[1]["spec"]["schedule"] == expected


@pytest.mark.parametrize("cron", ["0 3 L * *", "0 3 * * MON#2", "0 3 * * 5L", "0 3 */2 * MON"])
def test_a_timetable_that_kubernetes_would_misread_is_refused(export, cron):
    assert "Kubernetes cannot express" in export(cron=cron, status=2)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([DATA, "--test=local.csv"], "could not read .*local.csv"),
        ([DATA, "--families=hf:./model"], "could not read .*model"),
        ([DATA, "--storage=shared"], "could not read .*shared"),
        (["http://localhost:9000/sales.csv"], "could not reach"),
        ([DATA, "--jobs-url=http://127.0.0.1:8265"], "could not reach .* --jobs-url"),
    ],
)
def test_what_a_pod_could_not_read_or_must_not_show_is_refused(export, tmp_path, arguments, words):
    (tmp_path / "local.csv").write_text("sales\n1\n")
    (tmp_path / "model").mkdir()
    refusal = export(*arguments, status=2)
    assert re.search(words, refusal)
    assert "SECRET" not in refusal


@pytest.mark.parametrize(
    "address", ["https://me:SECRET@data.example/sales.csv", "https://data.example/sales.csv?X-Amz-Signature=SECRET"]
)
def test_a_stored_schedule_with_a_secret_fires_but_is_neither_shown_nor_exported(add, command, scripted, address):
    add(experiment=address)
    calls = scripted(result(1, "champion"))
    command("schedule", "trigger", "sales")
    assert calls[0][1].data.path == address
    refusal = command("schedule", "export", "sales", status=2)
    assert "credentials" in refusal
    assert "SECRET" not in refusal + command("schedule", "list", "--json")


def test_a_variable_is_stored_and_exported_as_written(export, store, monkeypatch):
    monkeypatch.setenv("DATA_PASSWORD", "SECRET")
    address = "https://me:${DATA_PASSWORD}@data.example/sales.csv?token=${UNSET_HERE}"
    files, job = export(address)
    assert store.get("sales").experiment == yaml.safe_load(files["data"]["experiment.yaml"])["data"]["path"] == address
    assert "SECRET" not in str([files, job])


def test_any_models_name_gives_a_valid_and_distinct_object_name():
    names = [
        *map(object_name, ["sales-eu", "Sales_EU", "sales.eu", "销量", "价格", "_", "a" * 99, "a" * 100, "a-" * 50])
    ]
    assert names[0] == "seqarena-sales-eu"
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"[a-z][a-z0-9-]{0,50}[a-z0-9]", name) for name in names)
