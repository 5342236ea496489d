import shutil

import numpy as np
import pytest

from livetee.media.image_io import write_photo
from livetee.orchestration.design_watcher import RETRY_DELAYS_SECONDS, DesignWatcher, list_design_entries
from livetee.synth.procedural_textures import generate_artwork


def claim_at_times(watcher, *times):
    return [(time, name) for time in times for name in watcher.claim_due_files(time)]


@pytest.fixture
def jpeg_content(tmp_path):
    write_photo(tmp_path / "art.jpg", generate_artwork(np.random.default_rng(1)))
    return (tmp_path / "art.jpg").read_bytes()


def test_a_file_is_claimed_once_it_has_finished_copying(empty, jpeg_content):
    watcher, file = DesignWatcher(empty, 10), empty.root / "designs" / "art.JPG"
    for name in (".art.jpg", "~$art.jpg", "art.jpg.crdownload", "notes.txt"):
        file.with_name(name).write_bytes(jpeg_content)
    file.write_bytes(jpeg_content[:2000])
    assert claim_at_times(watcher, 0, 11, 40) == []
    file.write_bytes(jpeg_content)
    assert claim_at_times(watcher, 41, 50, 52, 53, 100) == [(52, "art.JPG")]


def test_a_failure_is_retried_a_limited_number_of_times_until_the_file_changes(empty, jpeg_content):
    watcher, file = DesignWatcher(empty, 10), empty.root / "designs" / "art.jpg"
    file.write_bytes(jpeg_content)
    assert len(claim_at_times(watcher, *range(0, 10**6, 10**4))) == 1 + len(RETRY_DELAYS_SECONDS)
    file.write_bytes(jpeg_content)
    assert claim_at_times(DesignWatcher(empty, 10), 0, 20) == []
    file.write_bytes(jpeg_content + b"\0")
    assert claim_at_times(watcher, 2e6, 3e6) == [(3e6, "art.jpg")]


def test_a_restart_retries_an_interrupted_file_at_once(empty, jpeg_content):
    (empty.root / "designs" / "art.jpg").write_bytes(jpeg_content)
    assert claim_at_times(DesignWatcher(empty, 1), 0, 1) == [(1, "art.jpg")]
    assert claim_at_times(DesignWatcher(empty, 1), 2, 3) == [(3, "art.jpg")]


def test_a_design_that_is_onboarded_is_ignored_until_it_changes(onboarded_workspace):
    watcher, file = (
        DesignWatcher(onboarded_workspace, 1),
        onboarded_workspace.get_image_path("designs", "waves"),
    )
    assert claim_at_times(watcher, 0, 1, 2) == []
    shutil.copy(onboarded_workspace.get_champion_directory("prints", "base") / "print.png", file)
    assert claim_at_times(watcher, 3, 4, 5) == [(4, "waves.png")]


def test_a_subdirectory_names_the_material_even_of_an_onboarded_image(onboarded_workspace):
    image_path = onboarded_workspace.get_image_path("designs", "waves")
    for name in ("foil", "drafts"):
        (directory := image_path.with_name(name)).mkdir()
        shutil.copy(image_path, directory)
    assert claim_at_times(DesignWatcher(onboarded_workspace, 1), 0, 1, 2) == [(1, "foil/waves.png")]
    (entry,) = list_design_entries(onboarded_workspace, image_path.parent / "foil" / "waves.png")
    assert (entry.material, entry.preset) == ("foil", "quick")
