import pytest

from livetee.utils.events import EVENT_FILE_VARIABLE, StageFinished, emit_event, read_events
from livetee.utils.progress import create_progress_bar


@pytest.fixture
def event_path(tmp_path, monkeypatch):
    monkeypatch.setenv(EVENT_FILE_VARIABLE, str(tmp_path / "events"))
    return tmp_path / "events"


def test_an_event_is_read_only_once_its_line_is_complete(event_path):
    emit_event(StageFinished("render"))
    line = event_path.read_bytes()
    event_path.write_bytes(line + line[:9])
    with event_path.open("rb") as file:
        assert list(read_events(file)) == [StageFinished("render")]
        event_path.write_bytes(line * 2)
        assert list(read_events(file)) == [StageFinished("render")]
        assert list(read_events(file)) == []


def test_a_progress_bar_emits_its_fraction_and_remaining_time(event_path):
    with create_progress_bar("training", 4) as bar:
        bar.update()
        bar.refresh()
    with event_path.open("rb") as file:
        event = next(read_events(file))
    assert (event.label, event.fraction) == ("training", 0.25) and event.remaining_seconds > 0
