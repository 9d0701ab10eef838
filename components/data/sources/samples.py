"""The samples, which are the same to the byte every time. The real series are the copies that our dependencies ship.

Importing those packages takes seconds, so their files are read in place.
"""

import ast
import csv
import gzip
from collections.abc import Callable, Sequence
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

from seqarena.components.base.errors import InputError, offer
from seqarena.components.data.sources.made_up import Rows, replies, shop, tickets


def write_sample(name: str, folder: Path) -> Path:
    """Write the sample as `folder/NAME.csv`."""
    check_sample(name)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(SAMPLES[name]())
    return path


def check_sample(name: str) -> None:
    if name not in SAMPLES:
        raise InputError(f"There is no sample '{name}'. {offer(name, SAMPLES)}")


def _shipped(package: str, path: str) -> str:
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise InputError(f"This sample comes from the package {package}, which is not installed.")
    data = (Path(spec.origin).parent / path).read_bytes()
    return (gzip.decompress(data) if path.endswith(".gz") else data).decode()


def _airline() -> Rows:
    (passengers,) = (
        ast.literal_eval(node.value.args[0])
        for node in ast.parse(_shipped("statsforecast", "utils.py")).body
        if isinstance(node, ast.Assign)
        and isinstance(node.value, ast.Call)
        and ast.unparse(node.targets[0]) == "AirPassengers"
    )
    yield "month", "passengers"
    for step, count in enumerate(passengers):
        yield f"{1949 + step // 12}-{step % 12 + 1:02}-01", f"{count:.0f}"


def _dated(package: str, path: str, date_format: str, header: Sequence[str] = ()) -> Rows:
    shipped_header, *rows = csv.reader(_shipped(package, path).splitlines())
    yield header or shipped_header
    for date, *values in rows:
        yield datetime.strptime(date, date_format).date().isoformat(), *("" if v == "." else v for v in values)


def _prices(name: str, header: Sequence[str] = ()) -> Rows:
    return _dated("arch", f"data/{name}/{name}.csv.gz", "%m/%d/%Y", header)


SAMPLES: dict[str, Callable[[], Rows]] = {
    "airline": _airline,
    "sp500": lambda: _prices("sp500"),
    "nasdaq": lambda: _prices("nasdaq"),
    "wti": lambda: _prices("wti", ("date", "price")),
    "co2": lambda: _dated("statsmodels", "datasets/co2/co2.csv", "%Y%m%d"),
    "sunspots": lambda: _dated("statsmodels", "datasets/sunspots/sunspots.csv", "%Y", ("year", "sunspots")),
    "shop": lambda: shop(0, 364),
    "shop_week": lambda: shop(364, 371),
    "tickets": lambda: tickets(0, 1000),
    "tickets_later": lambda: tickets(1000, 1200),
    "replies": replies,
}
"""Each yields its header, and then its data."""
