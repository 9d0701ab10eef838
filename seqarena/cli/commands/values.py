"""What `--help` calls the value of each flag, and its list of the families and metrics that a race can be given."""

import textwrap

from seqarena.components.core import catalog

_OPTIONS_BY_VALUE = {
    "COLUMN": "target time group text_pair_column weight",
    "COLUMNS": "id text_column known_covariates past_covariates static_covariates confirm_known",
    "FILE": "validation test expectations",
    "DURATION": "budget max_latency checkpoint_every",
    "N": "horizon season stream trials max_concurrent seed seeds workers beam_size max_new_tokens top_k",
    "NUMBER": "test_size gpus_per_worker temperature length_penalty",
    "FRACTION": "tolerance min_precision min_confidence top_p",
    "CHARACTER": "delimiter decimal label_separator",
    "VALUES": "missing",
    "LEVELS": "quantiles hierarchy",
    "MONTH": "fiscal_start",
    "COUNTRY": "holidays",
    "ZONE": "timezone",
    "FORMAT": "date_format",
    "ALIAS": "frequency",
    "HASH": "sha256",
    "ADDRESS": "address",
    "LOCATION": "storage",
}
_VALUES = {option: value for value, options in _OPTIONS_BY_VALUE.items() for option in options.split()}
_WIDTH = 100


def metavar(option: str) -> str:
    """The name of `option`'s value: its kind, or else the option's own name."""
    return _VALUES.get(option, option.upper())


def race_choices() -> str:
    """Each task's own families and its metrics, and then the networks, as the end of a command's help."""
    lines = ["families and metrics of each task (the first metric is the usual one):"]
    for task, (families, metrics) in catalog.CHOICES.items():
        lines += _entry(task, f"{', '.join(families.split())}; metrics: {', '.join(metrics.split())}")
    lines += ["", "networks:", *_entry("from scratch", ", ".join(catalog.FAMILIES))]
    lines += _entry("pretrained", f"{catalog.PRETRAINED_PREFIX}NAME, a text model on the Hugging Face Hub or a folder")
    return "\n".join(lines)


def _entry(name: str, text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent=f"  {name:<17}", subsequent_indent=" " * 19)
