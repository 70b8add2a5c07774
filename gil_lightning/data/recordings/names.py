"""What a column's name says about it."""

import re
import unicodedata

AXES = ("x", "y", "z")
_UNITS = {"s", "sec", "secs", "second", "seconds", "ms", "msec", "millis", "milliseconds", "us", "μs", "ns"}
_UNITS |= {"nsec", "nsecs", "nanosec", "micros", "microseconds", "nanoseconds", "min", "minutes", "hours"}
_LENGTHS = {"m", "cm", "mm", "μm", "um", "nm", "km", "px", "pixel", "pixels", "in", "deg", "rad", "°"}
_TIME = {"time", "times", "timestamp", "timestamps", "stamp", "datetime", "date", "elapsed", "clock"}
_TIME |= {"timecode", "zeit", "zeitstempel", "datum", "temps"}
_TIME |= {"tiempo", "tempo", "tijd", "время", "时间", "時間"}
_FRAME = {"frame", "frames", "step", "timestep", "sample", "tick", "row", "seq", "slice", "point", "unnamed"}
_ID = {"track", "trial", "stroke", "trajectory", "traj", "demo", "demonstration", "episode", "run", "rep"}
_ID |= {"recording", "sequence", "subject", "participant", "session", "repetition", "particle", "path"}
_COUNTING = {"id", "index", "idx", "number", "num", "no", "nr", "n", "count", "counter", "name"}
_CURVE = {"trial", "stroke", "trajectory", "traj", "demo", "demonstration", "episode", "run", "rep", "take"}
_CURVE |= {"recording", "repetition", "session", "curve", "dataset"}
_CONFIDENCE = {"likelihood", "confidence", "conf", "probability", "prob", "score", "certainty", "quality"}
_CONFIDENCE |= {"visibility", "visible", "presence", "valid", "tracked"}
_DOUBT = {"error", "err", "residual", "uncertainty", "accuracy", "precision", "validity", "occluded", "snr"}
_DOUBT |= {"hdop", "vdop", "pdop", "dop", "satellites", "sats", "sat", "fix", "ncams"}
_PLACES = {"lat", "latitude", "lon", "long", "lng", "longitude", "easting", "northing"}
_CALENDAR = {
    "year": ("years", "yr", "yyyy", "jahr", "année", "año", "ano", "anno", "jaar", "год", "年"),
    "quarter": ("qtr", "quartal"),
    "month": ("months", "mon", "mo", "monat", "mois", "mes", "maand", "月"),
    "week": ("weeks", "wk", "woche"),
    "day": ("days", "doy", "yday", "day of year", "tag", "jour", "día", "dia", "日"),
    "hour": ("hours", "hr"),
    "minute": ("minutes", "min"),
    "second": ("seconds", "sec", "secs"),
    "millisecond": ("milliseconds", "ms", "msec", "millis"),
    "microsecond": ("microseconds", "us", "usec", "micros"),
    "nanosecond": ("nanoseconds", "ns", "nsec", "nsecs", "nanosec"),
}
_PERIODS = {word: unit for unit, others in _CALENDAR.items() for word in (unit, *others)}
_SYMBOLS = {"second": "s", "millisecond": "ms", "microsecond": "µs", "nanosecond": "ns", "minute": "min"}
_ANGLES = {"angle", "theta", "phi", "psi", "θ", "φ"}
_ANGLES |= {"ψ", "phase", "yaw", "pitch", "roll", "heading", "bearing"}
_ANGLES |= {"azimuth", "course", "direction", "orientation", "rotation", "lon", "lng", "longitude", "winkel"}
_SPEEDS = {"velocity", "vel", "speed", "dot", "momentum", "omega", "ω", "u", "v", "w"}
_SPEED = re.compile(r"(v|vel|d|p|w|omega)[xyz](dt)?|[xyz](dot|vel|d)|[ẋẏż]")
_OUTCOMES = {"reward", "rewards", "done", "dones"}
_OUTCOMES |= {"terminal", "terminated", "truncated", "success", "discount"}
_INTERVALS = re.compile(r"ts|dt|delta t|time ?step|sampl(e|ing) ?(time|period|interval)")
_RATES = re.compile(r"fs|fps|(sampl(e|ing)|frame) ?(rate|freq|frequency)")
_ROS = {"field", "header"}  # what rostopic puts before a name


def plain(text: object) -> str:
    """Text without the differences that a reader would not see or mind."""
    return unicodedata.normalize("NFKC", str(text)).strip().casefold()


def words(name: str) -> list[str]:
    """The words of a name in lower case, without its unit: `TrackId [px]` gives track, id."""
    bare = re.sub(r"[(\[].*?[)\]]", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare).casefold())


def axis(name: str) -> tuple[str, str] | None:
    """The subject and axis that a name states, or None: `hand_X (mm)` gives (hand, x)."""
    parts = words(name)
    letters = [part for part in parts if part in AXES]
    stem = [part for part in parts if part not in (*AXES, *_LENGTHS, "pos", "position")]
    return (" ".join(stem), letters[0]) if len(letters) == 1 else None


def role(name: str) -> str | None:
    """One of axis, time, interval, frame and id, or None for a name that says nothing."""
    parts = {word for word in words(name) if not word.isdigit()} - _ROS
    stem = {re.sub("(?<=...)(id|no|number|index)$", "", word) for word in parts - _COUNTING}
    if axis(name):
        return "axis"
    if parts - _UNITS == {"dt"}:
        return "interval"
    if parts & _TIME or ("t" in parts and parts <= {"t", "position", *_UNITS} and not re.search(r"\d", name)):
        return "time"
    if parts and parts <= _UNITS - {"s", "min"}:
        return "time"
    if stem and (stem <= _FRAME or stem in ({"sub", "frame"}, {"subframe"}, {"fnum"})):
        return "frame"
    if (stem and stem <= _ID) or "id" in parts:
        return "id"
    return "frame" if parts and not stem and not parts & {"name", "n", "count"} else None


def period(name: str) -> str | None:
    """The unit of calendar or clock that a column counts, as year for `Year`."""
    return _PERIODS.get(" ".join(word for word in words(name) if word not in (*_ROS, "stamp", "decimal")))


def time_unit(name: str) -> str | None:
    """The unit that the name of a time column states, as ms for `t (ms)` and `time_ms`."""
    parts = words(re.sub(r"[()\[\]]", " ", name))
    units = [_PERIODS.get({"s": "second", "μs": "us", "h": "hour"}.get(word, word)) for word in parts]
    unit = next(filter(None, reversed(units)), None)
    return _SYMBOLS.get(unit, f"{unit}s") if unit else None


def quality(name: str) -> str | None:
    """`confidence` where more is better, `doubt` for other measures of how well a point was tracked."""
    parts = set(words(name))
    return "doubt" if parts & _DOUBT else "confidence" if parts & _CONFIDENCE else None


def is_position(name: str) -> bool:
    return not quality(name) and bool(axis(name) or _PLACES & set(words(name)))


def is_angle(name: str) -> bool:
    return bool(_ANGLES & set(words(name)) or re.search(r"\b(rad|deg)(ians|rees)?\b|°(?![cf])", plain(name)))


def is_motion(name: str) -> bool:
    """Whether it is a velocity or an angle, which belong to the state as the position does."""
    parts = words(name)
    per_second = re.search(r"/s(ec)?[)\]]", name)
    return bool(_SPEEDS & set(parts) or any(map(_SPEED.fullmatch, parts)) or per_second or is_angle(name))


def outcomes(names: dict[int, str]) -> list[int]:
    """The columns of an agent's log that are no state: the next observation, the reward and the like."""
    parts = {column: words(name) for column, name in names.items()}
    agent = any({"action", "actions", "obs", "observation"} & set(own) for own in parts.values())
    return [
        column
        for column, own in parts.items()
        if ("next" in own and (agent or [word for word in own if word != "next"] in parts.values()))
        or (agent and (_OUTCOMES & set(own) or own == ["task", "index"]))
    ]


def step_power(name: str) -> int:
    """1 if a single value of this name is the time step, -1 if it is the sampling rate, and otherwise 0."""
    text = " ".join(words(name))
    return 1 if _INTERVALS.fullmatch(text) else -1 if _RATES.fullmatch(text) else 0


def subject(name: str) -> tuple[str, ...]:
    """Whose position or quality a column holds: `nose_x` and `Nose score` are both of the nose."""
    idle = {*AXES, *_LENGTHS, *_CONFIDENCE, *_DOUBT, *_PLACES, "pos", "position", "marker", "mean"}
    return tuple(word for word in words(name) if word not in idle)


def names_a_recording(name: str) -> bool:
    """Whether a name is that of a recording, as `Trial 2` is and `wrist` is not."""
    return bool(_CURVE & set(words(name)))


def is_unit(cell: str) -> bool:
    text = plain(cell)
    return text in ("", "-", "#", *_UNITS, *_LENGTHS) or bool(
        re.fullmatch(r"[(\[].*[)\]]|\w{1,3}/\w{1,3}", text)
    )
