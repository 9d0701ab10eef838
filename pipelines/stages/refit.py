"""Make the Bundle that ships. A forecaster is fitted again on all the data; a text model ships as it was tested."""

import tempfile
import time
from pathlib import Path
from typing import Any

from seqarena.components.bundle import Manifest, copy_bundle
from seqarena.components.data.dataset import Roles
from seqarena.pipelines.channel import Channel
from seqarena.pipelines.project import FINAL, OUTLINE, STANDINGS, TEST, TESTED, TRAIN, VALIDATION, Project
from seqarena.pipelines.search.records import TRIAL_BUNDLE, TRIAL_FILE, Order, Standings, Trial
from seqarena.pipelines.search.trial import Materials, Seat, run_trial
from seqarena.pipelines.tables import joined, read_table, read_task, write_table
from seqarena.runtime.workspace import BUNDLE, HISTORY, TESTED_BUNDLE

_REGISTER_SECONDS = 8


def run(project: Project, channel: Channel) -> None:
    task, standings = read_task(project), Standings.model_validate(project.read(STANDINGS))
    outline, tested, final = project.read(OUTLINE), project.root / TESTED, project.root / FINAL
    provenance: dict[str, Any] = {
        "name": project.experiment.name,
        "data_version": outline["data_version"],
        "roles": Roles(**outline["roles"]),
    }
    if not task.refits_on_all_data:
        copy_bundle(tested, final / BUNDLE, **provenance)
        project.write_metrics("refit", {"rows": 0})
        return

    rows = joined(*(read_table(project.root / part) for part in (TRAIN, VALIDATION, TEST)))
    channel.say(f"Refitting {standings.winner} on all {len(rows):,} rows.")
    winner = standings.finalist(standings.winner)
    with tempfile.TemporaryDirectory(dir=project.root) as scratch:
        folder = Path(scratch)
        _launch(project, channel, winner, Materials(task, standings.metric, rows, None), folder)
        refit = Trial.model_validate_json((folder / TRIAL_FILE).read_bytes())
        if refit.status != "scored":
            raise RuntimeError(f"the refit of {standings.winner} {refit.status}: {refit.reason}")
        copy_bundle(folder / TRIAL_BUNDLE, final / BUNDLE, calibration=Manifest.read(tested).calibration, **provenance)
    copy_bundle(tested, final / TESTED_BUNDLE, **provenance)
    write_table(rows, final / HISTORY)
    project.write_metrics("refit", {"rows": len(rows), "seconds": refit.fit_seconds})


def _launch(project: Project, channel: Channel, winner: Trial, materials: Materials, folder: Path) -> None:
    experiment, order = project.experiment, _order(winner, project.invocation.deadline)
    elsewhere = winner.launcher == "train" or winner.device != "cpu" or experiment.resources.address
    if not (order.is_neural and elsewhere):
        run_trial(order, materials, Seat(), folder, None)
        return
    import ray

    from seqarena.pipelines.search.on_train import run_on_train
    from seqarena.pipelines.search.placement import place
    from seqarena.runtime.cluster import connect

    placement = place(experiment, connect(channel.ray_address()), on_train=True)
    channel.callback(ray.shutdown)
    order = order.model_copy(update={"all_cores": placement.can_pool_cores})
    run_on_train(order, ray.put(materials), placement, project.workspace.ray_storage / experiment.name, folder)


def _order(winner: Trial, deadline: float | None) -> Order:
    """The winning order without validation: it trains for as long as the winner did up to its best epoch."""
    settings = winner.order.settings
    if winner.history:
        settings = {**settings, "epochs": winner.history.best.epoch}
    # A refit with less time than the winner had would ship a worse model than the one that was tested.
    seconds = deadline and max(deadline - time.time() - _REGISTER_SECONDS, 1.2 * winner.fit_seconds)
    return winner.order.model_copy(update={"settings": settings, "seconds": seconds, "latest": None, "bar": ()})
