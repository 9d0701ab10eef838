from datetime import UTC, datetime, timedelta

import pytest

from seqarena.components.base.errors import InputError
from seqarena.pipelines.schedules.timetable import Timetable


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def claims(store, start, hours, step=timedelta(minutes=10)):
    """When a daemon that looks every `step` would fire."""
    looks = (start + step * n for n in range(1, timedelta(hours=hours) // step + 1))
    return [f"{now:%d %H:%M}" for now in looks if store.claim("sales", now)]


def test_weekdays_count_from_sunday_as_in_cron():
    days = [Timetable(f"0 0 * * {day}", "UTC").next_after(utc("2026-01-01")) for day in (0, 1, 7)]
    assert [f"{day:%a}" for day in days] == ["Sun", "Mon", "Sun"]


@pytest.mark.parametrize(
    ("cron", "zone", "start", "hours", "expected"),
    [
        ("30 2 * * *", "Europe/Berlin", "2026-03-28 12:00", 48, ["29 01:00", "30 00:30"]),
        ("30 2 * * *", "Europe/Berlin", "2026-10-24 12:00", 48, ["25 00:30", "26 01:30"]),
        ("30 2 * * *", "Europe/Berlin", "2026-10-25 01:10", 25, ["26 01:30"]),
        ("0 * * * *", "Europe/Berlin", "2026-10-24 23:30", 3, ["25 00:00", "25 01:00", "25 02:00"]),
        ("@daily", "America/Santiago", "2026-09-05 12:00", 48, ["06 04:00", "07 03:00"]),
        ("0 9 * * *", "Asia/Kolkata", "2026-01-01 00:00", 24, ["01 03:30"]),
    ],
    ids=["skipped hour", "repeated hour", "added in its second pass", "hourly", "no midnight", "half-hour offset"],
)
def test_a_clock_change_neither_doubles_nor_drops_a_firing(store, add, cron, zone, start, hours, expected):
    add(cron=cron, timezone=zone, since=utc(start))
    assert claims(store, utc(start), hours) == expected


def test_missed_firings_collapse_into_one(store, add):
    add(cron="* * * * *")
    _, due = store.claim("sales", now := utc("2026-06-01 12:00:30"))
    assert due == utc("2026-01-01 00:01")
    assert store.claim("sales", now + timedelta(seconds=29)) is None
    assert store.claim("sales", now + timedelta(seconds=30))


def test_a_clock_that_is_set_back_a_little_repeats_nothing(store, add):
    add(cron="0 12 * * *")
    assert store.claim("sales", utc("2026-01-01 12:00"))
    assert claims(store, utc("2026-01-01 11:00"), hours=2) == []


def test_a_clock_that_was_years_ahead_does_not_silence_the_schedule(store, add):
    add(cron="0 12 * * *", since=utc("2036-01-01"))
    assert claims(store, utc("2026-01-01 11:00"), hours=2) == ["01 12:00"]


@pytest.mark.parametrize(
    ("cron", "zone", "words"),
    [
        ("61 * * * *", "UTC", "bad minute"),
        ("0 0 30 2 *", "UTC", "bad day-of-month"),
        ("0 0 */20 * 1#5", "UTC", "never due"),
        ("* * * * * *", "UTC", "five fields"),
        ("@reboot", "UTC", "five fields"),
        ("", "UTC", "five fields"),
        ("@daily", "Europe/Berlim", "Did you mean 'Europe/Berlin'"),
        ("@daily", "Europe", "Unknown time zone"),
        ("@daily", "../zone", "IANA"),
    ],
)
def test_a_bad_timetable_is_refused_with_its_cause(cron, zone, words):
    with pytest.raises(InputError, match=words):
        Timetable(cron, zone)
