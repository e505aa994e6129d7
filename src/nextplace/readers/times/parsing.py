"""The usual spellings of time -> seconds."""

import re
from datetime import UTC, datetime, timedelta, timezone
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.errors import NextplaceError, spelled
from nextplace.readers.audit import shown
from nextplace.readers.limits import UNREADABLE_SHARE
from nextplace.readers.values import Cells, as_text, matches, numbers, rewritten, texts
from nextplace.util.arrays import Bools, Floats

_ADVICE = "Write times like 2024-05-03 18:30 or 2024-05-03T18:30:00Z, or as seconds since 1970."
_EARLIEST, _LATEST = -2_208_988_800, 7_258_118_400  # the years 1900 and 2200
_BATCH_ROWS = 1 << 18
_DAY_OF_1970 = 25_569  # in a spreadsheet
_FIRST_DAY, _LAST_DAY = 32_874, 54_789  # 1990 and 2050
_DECADE_DAYS = 3653
_MONTH_TO_MINUTE = r"(0[1-9]|1[0-2])([0-2]\d|3[01])([01]\d|2[0-3])[0-5]\d"
_SHORT_YEAR = rf"^(2\d{_MONTH_TO_MINUTE}|[12]\d{_MONTH_TO_MINUTE}[0-5]\d)$"  # as in 2405061830

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBER = {name[:size]: n for n, name in enumerate(_MONTHS, 1) for size in (3, 4, len(name))}
_ZONE = r" ?(?P<zone>z|utc|gmt|(?:utc|gmt)? ?[-+]\d\d?(?::?\d\d)?)?(?: utc)?"
_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?:[.,](?P<fraction>\d+))?)?"
_CLOCK += r"(?:\pZ?(?P<half>[ap])\.?m\.?)?"
_TAIL = rf"(?:(?:t|,? +(?:at )?){_CLOCK}{_ZONE})?"
_DATE_AND_HOUR = r"^((19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])([01]\d|2[0-3]))$|^$"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_SPELLINGS = [
    rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_TAIL}",
    rf"{_WEEKDAY}(?P<month>[a-z]+) +(?P<day>\d\d?) {_CLOCK}{_ZONE} (?P<year>\d{{4}})",
    rf"(?P<either>\d\d?)[-/.](?P<other>\d\d?)[-/.](?P<year>\d{{4}}){_TAIL}",
    rf"(?P<either>\d\d?)[/.](?P<other>\d\d?)[/.](?P<year>\d\d){_TAIL}",
    rf"{_WEEKDAY}(?P<day>\d\d?)\.?[- ](?P<month>[a-z]+)\.?[- ](?P<year>\d{{4}}|\d\d){_TAIL}",
    rf"{_WEEKDAY}(?P<month>[a-z]+)\.? +(?P<day>\d\d?),? (?P<year>\d{{4}}){_TAIL}",
    r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)"
    rf"(?:[t ]?(?P<hour>\d\d):?(?P<minute>\d\d):?(?P<second>\d\d)?{_ZONE})?",
]


class Times(NamedTuple):
    seconds: Floats  # since 1970: in UTC where `zoned`, else on the local clock; NaN where unreadable
    zoned: Bools
    offset: Floats  # the time's own minutes from UTC, or 0
    day_first: bool | None = None  # if the caller or the dates have settled it


def parse_times(column: Cells, day_first: bool | None, dates: bool = False) -> Times:
    """If the column is known to hold `dates`, whole numbers may be a spreadsheet's day numbers."""
    if pa.types.is_timestamp(column.type):
        times = _typed(column)
    else:
        text = texts(column)
        batches = [
            _batch(text[start : start + _BATCH_ROWS], dates)
            for start in range(0, len(text) or 1, _BATCH_ROWS)
        ]
        by_day, by_month, zoned, offset = np.concatenate(batches, axis=1)
        day_first = _day_comes_first(by_day, by_month, text) if day_first is None else day_first
        seconds = by_month if day_first is False else by_day
        times = Times(seconds.copy(), zoned > 0, offset.astype(np.float32), day_first)
    times.seconds[(times.seconds < _EARLIEST) | (times.seconds >= _LATEST)] = np.nan
    return times


def parse_time(value: Any, day_first: bool | None = None) -> datetime:
    """One time, in any spelling that a file may use. It is naive if it names no zone."""
    (seconds,), (zoned,), (offset,), _ = parse_times(pa.array([as_text(value)], pa.string()), day_first)
    if np.isnan(seconds):
        raise NextplaceError(f"Cannot read the time {shown(value)}. {advice(as_text(value) or '')}")
    instant = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=np.floor(seconds))
    return (
        instant.astimezone(timezone(timedelta(minutes=int(offset))))
        if zoned
        else instant.replace(tzinfo=None)
    )


def advice(text: str) -> str:
    """What to do about a time that cannot be read."""
    year = re.search(r"^(\d{4})[-/.]\d\d?[-/.]|[-/. ](\d{4})( \d\d?:|$)", text)
    if year and not 1900 <= int(year[1] or year[2]) < 2200:
        return "Its year is out of range: times run from 1900 to 2199."
    if re.fullmatch(r"[\d.,]+", text):
        return f"A bare number is a date only if it can be nothing else. {_ADVICE}"
    return _ADVICE


def joined(date: Cells, clock: Cells) -> Cells:
    """Separate date and time columns as one. A time that has a date of its own keeps it."""
    if pa.types.is_duration(clock.type):  # as pandas reads an SQL TIME
        clock = pc.add(pa.scalar(0, pa.timestamp("s")), clock).cast(pa.time32("s"), safe=False)
    time = texts(clock)
    for bare, full in ((r"^(\d\d?)$", r"\1:00"), (r"^(\d\d?)(\d\d)$", r"\1:\2")):  # 18, or 1830
        if matches(time, f"{bare}|^$").all():
            time = pc.replace_substring_regex(time, bare, full)
    alone = matches(time, r"^\d\d?:\d")
    if not alone.any():
        return clock
    day = pc.replace_substring_regex(texts(date), r"[ T]00:00:00(\.0+)?$", "")
    return pc.if_else(alone, pc.binary_join_element_wise(day, time, " "), time)


def offset_minutes(text: str) -> float:
    """The offset with which a time ends: 0 if it has none, NaN if it is impossible."""
    found = re.search(r"([-+])(\d\d?):?(\d\d)?$", text)
    if not found:
        return 0
    hours, minutes = int(found[2]), int(found[3] or 0)
    return int(found[1] + "1") * (60 * hours + minutes) if hours <= 18 and minutes < 60 else np.nan


def _typed(column: Cells) -> Times:
    def seconds(stamps: Cells) -> Floats:
        values = np.asarray(stamps).astype("datetime64[us]")
        return np.where(np.isnat(values), np.nan, values.astype(np.int64) / 1e6)

    zone, instants = column.type.tz, seconds(column)
    local = instants if zone in (None, "UTC") else seconds(pc.local_timestamp(column))
    return Times(
        instants, np.full(len(column), zone is not None), np.rint(np.nan_to_num(local - instants) / 60)
    )


def _batch(text: Cells, dates: bool) -> Floats:
    """Four rows: seconds if the day comes first, seconds if the month does, zoned, and offset."""
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    parsed = np.zeros((4, len(text)))
    for zone in ("UTC", None):
        try:
            text[:1].cast(pa.timestamp("ns", zone))  # a cast that fails is slow, so try one cell first
            parsed[:2] = np.asarray(text.cast(pa.timestamp("ns", zone))).view(np.int64) // 1000 / 1e6
        except pa.ArrowInvalid:
            continue
        if zone:
            parsed[2], parsed[3] = 1, _each(pc.utf8_slice_codeunits(text, -6), offset_minutes)
            parsed[:2, np.isnan(parsed[3])] = np.nan
        return parsed

    parsed[:2] = np.nan
    if matches(text, _DATE_AND_HOUR).all():  # as seconds since 1970, all these would be 2030 or later
        text = pc.replace_substring_regex(text, r"(\d)$", r"\1:00")
    numeric = matches(text, r"^\d[\d,.\pZ]*([eE]\+?\d+)?$")
    if numeric.any():
        parsed[0, numeric], parsed[2, numeric] = _counted(text.filter(numeric), dates)
        parsed[1] = parsed[0]
    left = np.flatnonzero(np.isnan(parsed[0]))
    if len(left):  # JavaScript and Java write the zone's name after its offset
        text = pc.replace_substring_regex(text, r"(:\d\d.*[-+]\d\d:?\d\d|Z)( \(.*\)|\[.*\])$", r"\1")
    for spelling in _SPELLINGS:
        if not len(left):
            break
        found = pc.extract_regex(pc.ascii_lower(text.take(left)), f"^{spelling}$")
        fits = np.asarray(found.is_valid())
        if fits.any():
            parsed[:, left[fits]], left = _from_parts(found.filter(fits)), left[~fits]
    return parsed


def _counted(text: Cells, dates: bool) -> tuple[Floats, Bools]:
    """Epoch times in any unit, which their size tells apart, and spreadsheets' day numbers."""
    text = rewritten(text, r"^\d{1,3}([,.\pZ]\d{3}){3,}$", lambda digits: re.sub(r"\D", "", digits))
    if matches(text, r"^\d(\.\d{1,5})?E\+\d\d$").all():
        raise NextplaceError(f"times such as {shown(text[0])} have lost digits. Export them again in full.")
    value = numbers(text)[0]
    epoch = (value >= 1e8) & (value < 1e20) & ~matches(text, r"^(19|20)\d{10}(\d\d)?$")
    unit = 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], value, side="right")
    days = (value > _FIRST_DAY) & (value < _LAST_DAY)
    # Whole ones may be the seconds of a day, and so may those that would span decades.
    days &= dates or bool((value[days] % 1).any() and np.ptp(value[days]) < _DECADE_DAYS)

    # Counts from some other start reach into both ranges, and are known by those that fall short.
    short = (value > 0) & (value < 1e8) & ~days
    short_year = matches(text[:1], _SHORT_YEAR).all() and matches(text, _SHORT_YEAR).all()
    if short_year or short.sum() > max(1, UNREADABLE_SHARE * len(value)):
        return np.full(len(value), np.nan), np.zeros(len(value), bool)
    by_days = np.where(days, np.round((value - _DAY_OF_1970) * 86_400), np.nan)
    return np.where(epoch, np.round(value / unit, 6), by_days), epoch


def _from_parts(found: Cells) -> list[Floats]:
    parts = dict(zip((each.name for each in found.type), found.flatten(), strict=True))

    def number(name: str) -> Floats:
        return _each(parts[name], lambda text: int(text or 0) if text < "a" else _MONTH_NUMBER.get(text, 0))

    year, hour, minute, second = map(number, ("year", "hour", "minute", "second"))
    short = np.asarray(pc.binary_length(parts["year"])) == 2
    year += np.where(year < 70, 2000, 1900) * short
    if "fraction" in parts and pc.any(pc.not_equal(parts["fraction"], "")).as_py():
        digits = pc.binary_join_element_wise("0.", pc.utf8_slice_codeunits(parts["fraction"], 0, 6), "0", "")
        second += np.asarray(digits.cast(pa.float64()))
    if "half" in parts:
        half = _each(parts["half"], {"": np.nan, "a": 0, "p": 12}.get)
        hour = np.where(np.isnan(half), hour, np.where(hour <= 12, hour % 12 + half, np.nan))
    zoned, offset = _each(parts["zone"], bool), _each(parts["zone"], offset_minutes)
    clock = 3600 * hour + 60 * (minute - offset) + second
    clock[(minute > 59) | (second >= 61) | (3600 * hour + 60 * minute + second > 86_400)] = np.nan

    def seconds(day: Floats, month: Floats) -> Floats:
        months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
        first, following = (each.astype("datetime64[D]").astype(np.int64) for each in (months, months + 1))
        real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
        return np.where(real, (first + day - 1) * 86_400 + clock, np.nan)

    if "either" in parts:
        either, other = number("either"), number("other")
        return [seconds(either, other), seconds(other, either), zoned, offset]
    return [*[seconds(number("day"), number("month"))] * 2, zoned, offset]


def _day_comes_first(by_day: Floats, by_month: Floats, text: Cells) -> bool | None:
    """The only order that the dates allow, or None if it makes no difference."""
    fits_day, fits_month = ~np.isnan(by_day), ~np.isnan(by_month)
    only_day, only_month = fits_day & ~fits_month, fits_month & ~fits_day
    both = fits_day & fits_month & (by_day != by_month)
    option = spelled("day_first=True or day_first=False", "--day-first or --month-first")
    cure = f"Pass {option}, or write dates like 2024-05-03."
    if only_day.any() and only_month.any():
        day, month = (shown(text[int(only.argmax())]) for only in (only_day, only_month))
        raise NextplaceError(f"{day} has the day first, but {month} has the month first. {cure}")
    if both.any() and not (only_day | only_month).any():
        raise NextplaceError(
            f"{shown(text[int(both.argmax())])} could have the day or the month first. {cure}"
        )
    return bool(only_day.any()) if (only_day | only_month).any() else None


def _each(text: Cells, meaning: Any) -> Floats:
    """`meaning` of each text, worked out once for each distinct one."""
    coded = text.dictionary_encode()
    meanings = np.array(list(map(meaning, coded.dictionary.to_pylist())), np.float64)
    return meanings.take(np.asarray(coded.indices, np.int32))
