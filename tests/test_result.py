import json
import math
from dataclasses import replace
from pathlib import Path

import pytest
from fake_study import add_run

from gil_lightning.store import DamagedFile, RunFolder

RELEASED = sorted((Path(__file__).parent / "fixtures" / "format1" / "runs").glob("*/result.json"))


@pytest.mark.parametrize("path", RELEASED)
def test_a_released_result_is_read_whole(path):
    stored, again = json.loads(path.read_text()), RunFolder(path.parent).read_result().as_dict()
    assert stored.pop("config").keys() <= again.pop("config").keys()
    assert again == stored


def test_a_result_comes_back_as_written_but_for_what_is_not_finite(tmp_path):
    folder = add_run(tmp_path)
    result = replace(folder.read_result(), held_out=["a", "字"])
    folder.write_result(replace(result, train_loss=math.inf, metrics={"distribution": math.nan}))
    assert folder.read_result() == replace(result, train_loss=None, metrics={"distribution": None})


@pytest.mark.parametrize("change", [{"dtw": "far"}, {"metrics": []}, {"status": "fine"}, {"config": 1}])
def test_a_value_of_the_wrong_type_is_damage(tmp_path, change):
    path = add_run(tmp_path).path / "result.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(DamagedFile):
        RunFolder(path.parent).read_result()
