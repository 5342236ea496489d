import tempfile

import pytest

from livetee.errors import LiveteeError
from livetee.media.sandbox import convert_to_png


def test_a_timeout_leaves_no_temporary_directory(tmp_path, monkeypatch):
    (temporary_directory := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary_directory))
    monkeypatch.setattr(tempfile, "tempdir", None)
    rectangles = '<rect width="9" height="9" filter="url(#noise)"/>' * 200
    (source := tmp_path / "slow.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 9">'
        f'<filter id="noise"><feTurbulence baseFrequency="1" numOctaves="8"/></filter>{rectangles}</svg>'
    )
    with pytest.raises(LiveteeError, match="more than 3 s"):
        convert_to_png(source, tmp_path / "out.png", timeout_seconds=3)
    assert not list(temporary_directory.iterdir())
