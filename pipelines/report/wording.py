"""Format numbers and tables for both the terminal and the report."""

from typing import Any


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:#.4g}" if abs(value) >= 1 else f"{value:.4f}"


def p_value(value: float | None) -> str:
    return "-" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def passed(checks: int) -> str:
    return "The data check passed." if checks == 1 else f"All {checks} data checks passed."


def leaderboard(result: dict[str, Any]) -> list[dict[str, str]]:
    """A result's leaderboard as rows of text, keyed by their headings."""
    metric, rows = result["metric"], []
    has_spread = any(row["seed_spread"] for row in result["leaderboard"])
    for row in result["leaderboard"]:
        cells = {"family": row["family"], "trials": str(row["trials"]), "validation": figure(row["validation"][metric])}
        if has_spread:
            spread = row["seed_spread"]
            cells["over seeds"] = f"{figure(spread['mean'])} ± {figure(spread['std'])}" if spread else "-"
        cells["test"] = figure((row["test"] or {}).get(metric))
        cells["95% interval"] = " to ".join(map(figure, row["test_interval"] or [None]))
        cells["latency ms"] = f"{row['latency_ms']:.2f}"
        rows.append(cells)
    return rows


def intervals(result: dict[str, Any], part: str) -> list[dict[str, str]]:
    """How good each forecaster's quantiles were on one part, as rows of text."""
    return [
        {"family": row["family"], **{name: figure((row[part] or {}).get(name)) for name in ("coverage", "wql")}}
        for row in result["leaderboard"]
    ]


def covariates(described: list[dict[str, Any]]) -> list[dict[str, str]]:
    return [
        {
            "covariate": one["name"],
            "kind": one["kind"],
            "holds": "numbers" if one["categories"] is None else f"words ({len(one['categories'])})",
            "missing": f"{one['missing']:.0%}",
        }
        for one in described
    ]


def stationarity(series: list[dict[str, Any]]) -> list[dict[str, str]]:
    """Each series' tests and transform as rows of text, keyed by their headings."""
    return [
        {
            "series": one["id"],
            "rows": str(one["rows"]),
            "missing": str(one["missing"]),
            "season": str(one["season"]),
            "ADF p": p_value(one["adf_p"]),
            "KPSS p": p_value(one["kpss_p"]),
            "transform": one["transform"],
            "ADF p after": p_value(one["adf_p_after"]),
            "KPSS p after": p_value(one["kpss_p_after"]),
        }
        for one in series
    ]
