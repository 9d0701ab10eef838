"""Small tables to save in many ways, and short views of what was read."""

from seqarena.components.data.calendar import format_times

TEXTS = [f"the parcel number {number} came late" for number in range(8)]
LABELS = ["good", "bad"] * 4


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


def dated(times, header="date,sales"):
    return lines(header, *(f'"{time}",{10 + place}' for place, time in enumerate(times)))


def labelled(pattern="{},{}"):
    return lines(*map(pattern.format, TEXTS, LABELS))


def times_of(dataset):
    return format_times(dataset.frame["time"].to_numpy())


def values_of(dataset):
    return [None if value != value else value for value in dataset.frame["value"]]


def ids_of(dataset):
    return list(dataset.frame["id"].unique())


def warned(dataset):
    return " ".join(dataset.warnings)
