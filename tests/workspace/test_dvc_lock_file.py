import json

import pytest

from livetee.errors import LiveteeError
from livetee.utils.yaml_io import read_yaml
from livetee.workspace.dvc_lock_file import format_entries, read_entries, write_entry_texts

ENTRIES = {
    target: {"cmd": f"livetee stage {'x' * 90} {target}", "outs": [{"path": "2024", "md5": "1e3"}]}
    for target in ("unpack_base", "train_design@волна+2024", f"evaluate_design@{'a' * 48}+{'b' * 48}")
}


def test_single_entries_are_read_and_written_as_a_full_parser_would(tmp_path):
    path, (first, second, third) = tmp_path / "dvc.lock", ENTRIES
    path.write_text(json.dumps({"schema": "2.0", "stages": ENTRIES}))  # valid YAML, in another layout
    write_entry_texts(tmp_path, {first: None} | format_entries({second: {"cmd": "new"}}))
    expected = {second: {"cmd": "new"}, third: ENTRIES[third]}
    assert read_yaml(path)["stages"] == read_entries(tmp_path, ENTRIES) == expected
    write_entry_texts(tmp_path, dict.fromkeys(ENTRIES))
    assert read_yaml(path) == {"schema": "2.0", "stages": {}} and read_entries(tmp_path, ENTRIES) == {}


def test_a_merge_conflict_is_reported(tmp_path):
    write_entry_texts(tmp_path, format_entries(ENTRIES))
    with (tmp_path / "dvc.lock").open("a") as file:
        file.write("<<<<<<< HEAD\n  a:\n    cmd: a\n=======\n>>>>>>> other\n")
    with pytest.raises(LiveteeError, match=r"dvc\.lock is not valid"):
        read_entries(tmp_path, ["unpack_base"])
