"""A job's times, written as for systemd's OnCalendar."""

import itertools
from datetime import datetime
from zoneinfo import ZoneInfo

from oncalendar import RANGES, Field, OnCalendarError, TzIterator

from outgrow import limits
from outgrow.errors import OutgrowError

FORMS = 'Write it like "Mon 08:00", "Mon..Fri 17:30", "*-*-01 09:00", "*:0/15", "hourly" or "daily".'


class Times:
    def __init__(self, when: str) -> None:
        self._when = when
        try:
            if len(when) > limits.JOB_WHEN_CHARS or not (when.isascii() and when.isprintable()):
                raise ValueError(when)
            self._calendar = TzIterator(when, datetime.now().astimezone()).iterator
        except (OnCalendarError, ValueError, IndexError, OSError):
            raise OutgrowError(f"{when[: limits.JOB_WHEN_CHARS]!r} is not a time.", FORMS) from None
        self.upcoming: list[datetime] = list(itertools.islice(self._calendar, 3))
        self._zone = next((str(at.tzinfo) for at in self.upcoming if isinstance(at.tzinfo, ZoneInfo)), "")

    def __str__(self) -> str:
        form = "%a %Y-%m-%d %H:%M" + ":%S" * (self._calendar.seconds != {0})
        return f"{', '.join(at.strftime(form) for at in self.upcoming) or 'never'} {self._zone}".strip()

    def for_cron(self) -> str:
        """The five fields of a crontab line."""
        calendar = self._calendar
        minutes, hours, days, months, weekdays, years = (
            "*" if values == set(RANGES[field]) else ",".join(map(str, sorted(map(numbered, values))))
            for values, field, numbered in (
                (calendar.minutes, Field.MINUTE, int),
                (calendar.hours, Field.HOUR, int),
                (calendar.days, Field.DAY, int),
                (calendar.months, Field.MONTH, int),
                (calendar.weekdays, Field.DOW, lambda from_monday: (from_monday + 1) % 7),
                (calendar.years, Field.YEAR, int),
            )
        )
        # Given both a date and a weekday, systemd waits for both, and cron takes either.
        if (
            calendar.seconds != {0}
            or years != "*"
            or "-" in days
            or self._zone
            or "*" not in (days, weekdays)
        ):
            hint = "It knows no seconds, years, time zones or ends of months, nor a weekday with a date."
            raise OutgrowError(f"cron cannot keep the time {self._when!r}.", hint)
        return f"{minutes} {hours} {days} {months} {weekdays}"
