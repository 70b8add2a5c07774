"""A report deletes and replaces only what it wrote."""

import json

from gil_lightning.report.files import RECORD, replace_files


def write(study, files):
    for name, content in files.items():
        (study / name).parent.mkdir(parents=True, exist_ok=True)
        (study / name).write_bytes(content)


def files_of(study):
    paths = (path for path in study.rglob("*") if path.is_file() and path != study / RECORD)
    return {path.relative_to(study).as_posix(): path.read_bytes() for path in paths}


def test_users_files_stay_and_outdated_ones_go(tmp_path):
    mine = dict.fromkeys(["report/poster.pdf", "report/wins.csv", "summary/a/events.out.tfevents.1"], b"mine")
    write(tmp_path, mine)
    first = ["report/dtw.png", "report/old.png", "report/table1.tex", "report/old.tex", "summary/b/events"]
    assert replace_files(tmp_path, dict.fromkeys(first, b"1")) == []
    write(tmp_path, edited := dict.fromkeys(["report/table1.tex", "report/old.tex"], b"edited"))
    second = dict.fromkeys(["report/dtw.png", "report/wins.csv", "report/table1.tex"], b"2")
    for _ in range(2):
        assert replace_files(tmp_path, second) == ["report/table1.tex", "report/wins.csv"]
        assert files_of(tmp_path) == mine | edited | {"report/dtw.png": b"2"}
    assert not (tmp_path / "summary" / "b").exists()


def test_the_files_of_the_release_are_known_by_its_page(tmp_path):
    page = b'<title>default: examples needed</title><a href="#old">old</a><a href="old.png">png</a>'
    ours = {"report/index.html": page, "report/old.png": b"", "results.csv": b"run,format,kind,data\r\n"}
    mine = {"report/notes.md": b"mine", "summary/a/events.out.tfevents.1700000000.host.1.0": b"summary/dtw"}
    write(tmp_path, ours | mine | {"summary/a/events.out.tfevents.1700000000.123456": b"summary/dtw"})
    new = {"report/index.html": b"new", "results.csv": b"new"}
    assert replace_files(tmp_path, new) == [] and files_of(tmp_path) == mine | new


def test_a_users_own_results_and_page_stay(tmp_path):
    write(
        tmp_path, mine := {"results.csv": b"trial,error\n", "report/index.html": b'<a href="a.png">png</a>'}
    )
    assert replace_files(tmp_path, dict.fromkeys(mine, b"new")) == sorted(mine)
    assert files_of(tmp_path) == mine


def test_a_record_names_nothing_outside_the_report(tmp_path):
    replace_files(tmp_path, {"report/a": b"same"})
    digest = json.loads((tmp_path / RECORD).read_text())["report/a"]
    write(tmp_path, mine := {"runs/a/result.json": b"same", "notes": b"same"})
    (tmp_path / "summary").mkdir()
    (tmp_path / RECORD).write_text(json.dumps(dict.fromkeys([*mine, "summary/../notes"], digest)))
    replace_files(tmp_path, {})
    assert files_of(tmp_path).keys() >= mine.keys()
