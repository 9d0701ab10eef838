import pytest

from seqarena.components.core.bundle import Bundle
from seqarena.components.export.report import REPORT, Report
from seqarena.runtime.workspace import Workspace
from seqarena.serving.models import acceleration
from seqarena.serving.replicas.coordinator import Coordinator
from tests.components.imported.test_models import TEXTS, imported
from tests.components.imported.tiny import write_model
from tests.end_to_end.product import approximately
from tests.serving.harness import STORED, serving

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("encoder")
    imported(write_model(scratch / "source", "bert", "AutoModelForSequenceClassification"), "classify", scratch)
    return scratch / "bundle"


def decided(status):
    return not status["runtime"]["reason"].startswith(("It runs on", "The export to ONNX is under way"))


async def test_a_runtime_that_was_asked_for_and_cannot_be_had_is_warned_of():
    async with serving(STORED / "tag-lookup", runtime="int8") as server:
        runtime = (await server.until(lambda status: "no encoder to export" in status["runtime"]["reason"]))["runtime"]
        (warning,) = await server.take_notices()
    assert warning == f"Warning: tag-lookup cannot have the runtime int8, and runs on native. {runtime['reason']}"


async def test_an_earlier_verdict_against_an_export_is_kept_and_shown(encoder, tmp_path):
    workspace = Workspace.at(tmp_path)
    async with serving(encoder, workspace=workspace, runtime="pytorch") as server:
        target = acceleration.export_folder(workspace, server.endpoint.champion, int8=False)
        assert (await server.status())["runtime"]["name"] == "pytorch"
    assert not any(tmp_path.iterdir())
    target.mkdir(parents=True)
    (target / REPORT).write_text(Report(usable=False, runtime="pytorch", reason="It is slower.").model_dump_json())
    async with serving(encoder, workspace=workspace) as server:
        assert (await server.until(decided))["runtime"] == {"name": "pytorch", "reason": "It is slower."}


async def test_where_the_export_cannot_be_written_pytorch_goes_on(encoder, tmp_path):
    (tmp_path / "serving").write_text("a file in the folder's place")
    async with serving(encoder, workspace=Workspace.at(tmp_path), runtime="onnx") as server:
        assert "could not be used" in (await server.until(decided))["runtime"]["reason"]
        assert (await server.ask(TEXTS[0])).status_code == 200
        assert "cannot have the runtime onnx" in (await server.take_notices())[0]


@pytest.mark.slow
async def test_two_replicas_share_one_export_and_answer_alike_before_and_after_it(encoder, tmp_path, monkeypatch):
    exports, export = [], acceleration._export
    monkeypatch.setattr(acceleration, "_export", lambda *given, int8: exports.append(1) or export(*given, int8=int8))
    shared = {"workspace": Workspace.at(tmp_path), "coordinator": Coordinator()}
    expected = approximately(Bundle.load(encoder).predict(TEXTS))
    async with serving(encoder, **shared) as one, serving(encoder, **shared) as other:
        assert (await one.ask(*TEXTS)).json()["predictions"] == expected
        assert (await one.status())["runtime"]["name"] == "pytorch"
        await one.until(lambda status: [replica["runtime"] for replica in status["replicas"]] == ["onnx"] * 2)
        assert (await other.ask(*TEXTS)).json()["predictions"] == expected
    assert len(exports) == 1
