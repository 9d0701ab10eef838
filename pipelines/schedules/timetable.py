"""When a cron expression is due in a time zone. cronsim follows Debian's cron, at clock changes too."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from seqarena.components.base.errors import InputError, suggest

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FORM = "Give five fields in quotes (minute, hour, day, month, weekday), such as '30 2 * * MON', or @daily."


@dataclass(frozen=True)
class Timetable:
    cron: str
    timezone: str

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            hint = suggest(self.timezone, available_timezones())
            hint = hint if hint.endswith("?") else "Give an IANA name, such as Europe/Berlin."
            raise InputError(f"Unknown time zone '{self.timezone}'. {hint}") from None
        # cronsim also takes six fields, but the dialects of cron disagree on which one is the seconds.
        if len(self.fields) != 5:
            raise InputError(f"'{self.cron}' is not a cron expression. {_FORM}")
        try:
            self.next_after(datetime.now(UTC))
        except CronSimError as error:
            raise InputError(f"'{self.cron}' is not a cron expression: {str(error).lower()}. {_FORM}") from None
        except StopIteration:
            raise InputError(f"The cron expression '{self.cron}' is never due.") from None

    @property
    def fields(self) -> list[str]:
        return _SHORTHANDS.get(self.cron.strip().lower(), self.cron).split()

    @property
    def in_words(self) -> str:
        return self.parsed().explain()

    def parsed(self, start: datetime | None = None) -> CronSim:
        return CronSim(" ".join(self.fields), (start or datetime.now(UTC)).astimezone(ZoneInfo(self.timezone)))

    def after(self, moment: datetime) -> Iterator[datetime]:
        """The due times after `moment`. They are in UTC, since Python compares times of one zone by the wall clock."""
        # In an hour that the clocks repeat, cronsim may offer a time of its first pass, which is over.
        return (due for local in self.parsed(moment) if (due := local.astimezone(UTC)) > moment)

    def next_after(self, moment: datetime) -> datetime:
        return next(self.after(moment))

    def local(self, moment: datetime) -> str:
        return f"{moment.astimezone(ZoneInfo(self.timezone)):%Y-%m-%d %H:%M %Z}"
