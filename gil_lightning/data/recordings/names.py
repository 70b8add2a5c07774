"""What a column's name says about it."""

import re
import unicodedata

AXES = ("x", "y", "z")
_UNITS = {"s", "sec", "secs", "second", "seconds", "ms", "msec", "millis", "milliseconds", "us", "μs", "ns"}
_UNITS |= {"nsec", "nsecs", "nanosec", "micros", "microseconds", "nanoseconds", "min", "minutes", "hours"}
_LENGTHS = {"m", "cm", "mm", "μm", "um", "nm", "km", "px", "pixel", "pixels", "in", "deg", "rad", "°"}
_TIME = {"time", "times", "timestamp", "timestamps", "stamp", "datetime", "date", "elapsed", "clock"}
_TIME |= {
    "timecode",
    "zeit",
    "zeitstempel",
    "datum",
    "temps",
    "tiempo",
    "tempo",
    "tijd",
    "время",
    "时间",
    "時間",
}
_FRAME = {"frame", "frames", "step", "timestep", "sample", "tick", "row", "seq", "slice", "point", "unnamed"}
_ID = {"track", "trial", "stroke", "trajectory", "traj", "demo", "demonstration", "episode", "run", "rep"}
_ID |= {"recording", "sequence", "subject", "participant", "session", "repetition", "particle", "path"}
_COUNTING = {"id", "index", "idx", "number", "num", "no", "nr", "n", "count", "counter", "name"}
_ROS = {"field", "header"}  # what rostopic puts before a name


def plain(text: object) -> str:
    """Text without the differences that a reader would not see or mind."""
    return unicodedata.normalize("NFKC", str(text)).strip().casefold()


def words(name: str) -> list[str]:
    """`TrackId [px]` is track, id."""
    bare = re.sub(r"[(\[].*?[)\]]", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare).casefold())


def axis(name: str) -> tuple[str, str] | None:
    """`hand_X (mm)` is (hand, x)."""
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
    if stem and stem <= _FRAME:
        return "frame"
    if (stem and stem <= _ID) or "id" in parts:
        return "id"
    return "frame" if parts and not stem and not parts & {"name", "n", "count"} else None


def is_unit(cell: str) -> bool:
    text = plain(cell)
    return text in ("", "-", "#", *_UNITS, *_LENGTHS) or bool(
        re.fullmatch(r"[(\[].*[)\]]|\w{1,3}/\w{1,3}", text)
    )
