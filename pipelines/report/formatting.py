"""Format a result for the terminal and for web pages."""

from typing import Any

from seqarena.components.base.phrases import format_number


def passed(checks: int) -> str:
    return "The data check passed." if checks == 1 else f"All {checks} data checks passed."


def leaderboard(result: dict[str, Any]) -> list[dict[str, str]]:
    """A result's leaderboard as rows of text, keyed by their headings."""
    metric, rows = result["metric"], []
    has_spread = any(row["seed_spread"] for row in result["leaderboard"])
    has_folds = any(row.get("folds", 1) > 1 for row in result["leaderboard"])
    for row in result["leaderboard"]:
        cells = {
            "family": row["family"],
            "trials": str(row["trials"]),
            "validation": format_number(row["validation"][metric]),
        }
        if has_folds:
            cells["folds"] = str(row["folds"])
        if has_spread:
            spread = row["seed_spread"]
            cells["over seeds"] = f"{format_number(spread['mean'])} ± {format_number(spread['std'])}" if spread else "-"
        cells["test"] = format_number((row["test"] or {}).get(metric))
        cells["95% interval"] = " to ".join(map(format_number, row["test_interval"] or [None]))
        cells["latency ms"] = f"{row['latency_ms']:.2f}"
        rows.append(cells)
    return rows


def render_template(name: str, **values: Any) -> str:
    """Fill a template of this folder. Jinja escapes everything that came from the user."""
    import jinja2  # the terminal does without it

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("seqarena.pipelines", "report"),  # a pyfunc's copy of our code is a zip
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = format_number
    return environment.get_template(name).render(**values)
