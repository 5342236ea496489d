import numpy as np
import pytest

from livetee.errors import LiveteeError
from livetee.media.image_io import write_photo
from livetee.workspace.catalog import Catalog, DesignEntry
from livetee.workspace.images import prepare_import
from livetee.workspace.transaction import open_transaction


@pytest.fixture
def image_import(empty, tmp_path):
    write_photo(tmp_path / "art.png", np.full((32, 32, 3), 200, np.uint8))
    return prepare_import(empty, tmp_path / "art.png", "designs", "art")


def test_an_error_rolls_back_an_imported_image(empty, image_import):
    with pytest.raises(KeyboardInterrupt), open_transaction(empty) as transaction:
        transaction.import_image(image_import)
        assert image_import.target.exists()
        raise KeyboardInterrupt
    assert not image_import.target.exists()


def test_a_committed_entry_survives_the_interruption_of_the_others(empty, image_import):
    entries = {
        name: DesignEntry(design=name, print="base", preset=preset)
        for name, preset in (("art", "quick"), ("other", "full"))
    }
    with pytest.raises(KeyboardInterrupt), open_transaction(empty) as transaction:
        transaction.import_image(image_import)
        transaction.add_entries("designs", entries)
        transaction.commit_entry("designs", "art")
        raise KeyboardInterrupt
    catalog = Catalog.from_workspace(empty)
    assert image_import.target.exists() and (list(catalog.designs), catalog.scene_sets) == (
        ["art"],
        ["quick"],
    )


def test_an_image_that_appears_after_the_check_is_not_overwritten(empty, image_import):
    write_photo(image_import.target, np.zeros((32, 32, 3), np.uint8))
    expected = image_import.target.read_bytes()
    with pytest.raises(LiveteeError, match="would be lost"), open_transaction(empty) as transaction:
        transaction.import_image(image_import)
    assert image_import.target.read_bytes() == expected
