"""Writing a report's files into a study, without touching any file that the report did not write."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from gil_lightning.store import write_atomically

RECORD = "report/.written.json"  # for each file that we wrote, the digests that its content may have
OURS = re.compile(r"results\.csv|report/[^/]+|summary/(?!\.\./)[^/]+/[^/]+")  # all that a record may name


def replace_files(study: Path, files: Mapping[str, bytes]) -> list[str]:
    """Writes `files`, by their paths in the study, and deletes what an earlier report wrote and these lack.

    A file that is not ours, or was edited since, stays as it is. Returns those that stood in the way.
    """
    known = _recorded(study) | _unrecorded(study)
    present = {name: _digest(study / name) for name in {*known, *files} if (study / name).is_file()}
    ours = {name for name, digest in present.items() if digest in known.get(name, ())}
    new = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    kept = {
        name for name in files.keys() - ours if (study / name).exists() and present.get(name) != new[name]
    }
    written = {name: [digest] for name, digest in new.items() if name not in kept}
    # Recorded beforehand too, so that a report that is cut short leaves no file of ours unknown.
    _record(study, written | {name: [present[name], *written.get(name, ())] for name in ours})
    for name in written:
        (study / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(study / name, files[name], durable=False)
    for path in (study / name for name in ours - files.keys()):
        path.unlink(missing_ok=True)
        with suppress(OSError):  # it holds other files
            path.parent.rmdir()
    _record(study, written)
    return sorted(kept)


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _record(study: Path, digests: Mapping[str, list[str]]) -> None:
    (study / RECORD).parent.mkdir(exist_ok=True)
    write_atomically(study / RECORD, json.dumps(digests, indent=1, sort_keys=True), durable=False)


def _recorded(study: Path) -> dict[str, list[str]]:
    try:
        stored = json.loads((study / RECORD).read_bytes())
        return {name: list(digests) for name, digests in stored.items() if OURS.fullmatch(name)}
    except (FileNotFoundError, ValueError, AttributeError, TypeError):
        return {}


def _unrecorded(study: Path) -> dict[str, list[str]]:
    """The files of a report without a record, as release 0.1 wrote them: its page links to each."""
    if _recorded(study):
        return {}
    paths, page, table = [], study / "report" / "index.html", study / "results.csv"
    if page.is_file() and b": examples needed</title>" in (text := page.read_bytes()):
        links = re.findall(rb'<a href="([\w.-]+)">(?:png|pdf|md|csv|tex)</a>', text)
        paths += [page, *(page.with_name(link.decode()) for link in links)]
    if table.is_file() and table.read_bytes().startswith((b"run,format,kind,", b"run\r\n")):
        paths.append(table)
    events = study.glob("summary/*/events.out.tfevents.*")
    paths += [
        p for p in events if re.fullmatch(r"[a-z.]+\d+\.\d{6}", p.name) and b"summary/" in p.read_bytes()
    ]
    return {path.relative_to(study).as_posix(): [_digest(path)] for path in paths if path.is_file()}
