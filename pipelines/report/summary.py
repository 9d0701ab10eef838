"""The result document: what `run --json` prints, the Python API returns and the report shows."""

import statistics
from typing import Any

from seqarena.pipelines.experiment.project import EVALUATION, OUTLINE, Project
from seqarena.pipelines.search.records import Standings, Trial

FORMAT_VERSION = 1


def summarise(project: Project) -> dict[str, Any]:
    """The result document, without the fields that `register` adds."""
    outline, evaluation = project.read(OUTLINE), project.read(EVALUATION)
    standings = Standings.of(project)
    ranked = sorted(standings.finalists, key=lambda trial: trial.error or 0.0)
    winner = _row(standings.finalist(standings.winner), standings, evaluation)
    return {
        "format_version": FORMAT_VERSION,
        "name": project.experiment.name,
        "task": outline["task"],
        "metric": standings.metric,
        **{key: evaluation[key] for key in ("verdict", "headline", "sentence", "comparison", "non_neural_comparison")},
        "winner": {
            "reason": standings.why,
            **{key: winner[key] for key in ("family", "validation", "test", "settings", "members")},
        },
        "leaderboard": [_row(trial, standings, evaluation) for trial in ranked],
        "skipped": [absent.model_dump() for absent in standings.skipped],
        "failed_trials": [
            {"family": trial.order.family, "status": trial.status, "reason": trial.reason}
            for trial in standings.trials
            if trial.status in ("diverged", "failed")
        ],
        **(findings := evaluation.get("findings", {})),
        "notes": [*standings.notes, *findings.get("notes", [])],
        "warnings": [
            *outline["warnings"],
            *findings.get("warnings", []),
            *(f"{family} has no test score: {reason}." for family, reason in evaluation["failures"].items()),
            *_contradictions(checks := evaluation.get("coverage", [])),
        ],
        "coverage": checks,
        "streamed": outline.get("streamed"),
        "data_version": outline["data_version"],
        "tune": {"path": standings.tune_path},
    }


def _contradictions(checks: list[dict[str, Any]]) -> list[str]:
    if not (failed := [check for check in checks if not check["holds"]]):
        return []
    figures = " ".join(
        f"The {one['name']} held {one['observed']:.0%} of the actual values, not {one['promised']:.0%}."
        for one in failed
    )
    return [
        f"The test contradicts the winner's intervals. {figures} The model that ships was calibrated again with the "
        "test's errors, and no held-out data has checked it since."
    ]


def _row(best: Trial, standings: Standings, evaluation: dict[str, Any]) -> dict[str, Any]:
    family = best.order.family
    own = [trial for trial in standings.trials if trial.order.family == family]
    same = [trial for trial in own if trial.order.number == best.order.number and trial.status == "scored"]
    seeds = [trial.validation[standings.metric] for trial in same]
    return {
        "family": family,
        "kind": best.order.kind,
        "trials": sum(not trial.order.repeat for trial in own),
        "validation": best.validation,
        "folds": best.folds or 1,
        "test": evaluation["test"].get(family),
        "test_interval": evaluation["intervals"].get(family),
        "latency_ms": best.latency_ms,
        "parameters": best.parameters,
        "fit_seconds": best.fit_seconds,
        "seed_spread": (
            {"seeds": len(seeds), "mean": statistics.mean(seeds), "std": statistics.stdev(seeds)}
            if len(seeds) > 1
            else None
        ),
        "settings": best.order.settings,
        "members": best.members or None,
        "notes": [*best.notes, *_shortened(best), *_on_fewer_rows(best, standings)],
    }


def _shortened(trial: Trial) -> list[str]:
    if not trial.history or trial.history.ended != "deadline":
        return []
    done, planned = trial.history.curve[-1].epoch, trial.order.settings["epochs"]
    epochs = f"{done:.1f}" if done >= 1 else f"{done:.2g}"
    return [f"Its time allowed {epochs} of the {planned:g} epochs that it would have liked."]


def _on_fewer_rows(trial: Trial, standings: Standings) -> list[str]:
    is_fold_model = trial.folds and not trial.has_all_rows and trial.order.family != standings.winner
    return ["It was not refitted on the validation part, as the winner was."] if is_fold_model else []
