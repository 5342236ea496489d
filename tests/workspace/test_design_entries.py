import pytest

from livetee.errors import LiveteeError
from livetee.workspace.catalog import Catalog, DesignEntry
from livetee.workspace.transaction import update_derived_catalog_fields

FOIL, NOGAN = {"material": "foil", "recipe": "nogan"}, {"recipe": "nogan"}


def choose_entry(workspace, stored_fields, print_name, material, training):
    catalog = Catalog.from_workspace(workspace)
    if stored_fields:
        catalog.add_entry(
            "designs", "a", DesignEntry(design="a", print="base", preset="full", **stored_fields)
        )
    return catalog.choose_design_entry("a", print_name, "quick", material, training)


@pytest.mark.parametrize(
    ("stored_fields", "print_name", "material", "training", "expected"),
    [
        (None, "base", None, {}, ("a", "flat untrained")),
        (None, "poster", None, NOGAN, ("a+poster", "finisher nogan")),
        (None, "poster", "puff", {}, ("a", "puff perceptual")),
        (NOGAN, "base", None, {}, ("a", "finisher nogan")),
        (NOGAN, "base", "flat", {}, ("a", "flat untrained")),
        (FOIL, "poster", None, {}, ("a", "foil nogan")),
        (FOIL, "base", None, {"recipe": "pix2pix"}, ("a", "foil pix2pix")),
        (FOIL, "base", "flat", {}, ("a", "flat untrained")),
    ],
)
def test_options_that_are_omitted_keep_the_stored_entry(
    empty, stored_fields, print_name, material, training, expected
):
    entry = choose_entry(empty, stored_fields, print_name, material, training)
    assert (entry.catalog_key, entry.run_title) == expected and entry.preset == "quick"


def test_a_flat_entry_that_a_material_would_hide_is_refused(empty):
    with pytest.raises(LiveteeError, match="a is in foil, which serves every print"):
        choose_entry(empty, FOIL, "poster", "flat", {})


def test_a_material_that_is_typed_into_the_catalog_selects_its_stages(empty):
    catalog, path = Catalog.from_workspace(empty), empty.root / "catalog.yaml"
    catalog.add_entry("designs", "a", DesignEntry(design="a", print="base", preset="quick", model="none"))
    catalog.write_file(empty)
    path.write_text(path.read_text().replace("    recipe:", "    material: puff\n    recipe:"))
    update_derived_catalog_fields(empty)
    catalog = Catalog.from_workspace(empty)
    assert list(catalog.material_designs) == ["a"] and not catalog.untrained_designs
