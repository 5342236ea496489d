import pytest
from ruamel.yaml import YAML

from livetee.errors import LiveteeError
from livetee.model_kinds import get_final_target
from livetee.tasks.dispatch import get_stage_definition
from livetee.utils.yaml_io import read_yaml
from livetee.workspace.catalog import Catalog, DesignEntry, MockupEntry, PrintEntry, TrackerEntry
from livetee.workspace.dvc_adapter import read_stage_graph

SCENE_STAGES = "simulate render validate_scenes"
DESIGN_DATA_STAGES = f"validate_design {SCENE_STAGES} render_pairs validate_pairs"
DESIGN_MODEL_STAGES = "train_design export_design evaluate_design register_design"
MATERIAL_STAGES = "render_material validate_material train_material export_material evaluate_material"
PRINT_MODEL_STAGES = (
    "train_locator train_tracker train_general_finisher export_print evaluate_print register_print"
)
TUNING_STAGES = "tune_print export_tuned_print evaluate_tuned_print register_print"
TRACKER_STAGES = "train_template_networks export_tracker evaluate_tracker register_tracker"
MOCKUP_MODEL_STAGES = "train_mockup export_mockup evaluate_mockup register_mockup"


@pytest.fixture
def cataloged_workspace(empty):
    catalog = Catalog.from_workspace(empty)
    catalog.add_entry("prints", "2024", PrintEntry(preset="quick", from_scratch=False))
    catalog.add_entry("prints", "logo", PrintEntry(preset="quick", from_scratch=False, tuned=True))
    catalog.add_entry("trackers", "template", TrackerEntry.from_workspace(empty, "quick", from_scratch=True))
    catalog.add_entry("designs", "a+2024", DesignEntry(design="a", print="2024", preset="quick"))
    unet_entry = DesignEntry(design="b", print="base", preset="full", model="unet", backbone="resnet18")
    catalog.add_entry("designs", "b", unet_entry)
    catalog.add_entry("designs", "c", DesignEntry(design="c", print="base", preset="quick", model="none"))
    catalog.add_entry("designs", "d", DesignEntry(design="d", print="base", preset="quick", material="foil"))
    for method in ("surface", "diffusion"):
        catalog.add_entry("mockups", method, MockupEntry.from_method(method, "quick"))
    catalog.write_file(empty)
    return empty


def plan_stage_names(workspace, kind, key):
    stages = read_stage_graph(workspace.root).plan_stages(get_final_target(kind, key))
    return " ".join(stage.target.partition("@")[0] for stage in stages)


@pytest.mark.parametrize(
    ("kind", "key", "expected"),
    [
        ("designs", "a+2024", f"{DESIGN_DATA_STAGES} {DESIGN_MODEL_STAGES}"),
        ("designs", "b", f"{DESIGN_DATA_STAGES} pretrain_encoder {DESIGN_MODEL_STAGES}"),
        ("designs", "c", f"validate_design {SCENE_STAGES} package_design register_design"),
        ("designs", "d", f"validate_design simulate {MATERIAL_STAGES} register_design"),
        ("prints", "2024", f"validate_print {SCENE_STAGES} {PRINT_MODEL_STAGES}"),
        ("prints", "logo", f"validate_print {SCENE_STAGES} {TUNING_STAGES}"),
        ("trackers", "template", f"{SCENE_STAGES} {TRACKER_STAGES}"),
        ("mockups", "surface", f"{SCENE_STAGES} {MOCKUP_MODEL_STAGES}"),
        ("mockups", "diffusion", f"{SCENE_STAGES} cache_latents {MOCKUP_MODEL_STAGES}"),
    ],
)
def test_a_plan_validates_first_and_includes_no_other_model(cataloged_workspace, kind, key, expected):
    assert plan_stage_names(cataloged_workspace, kind, key) == expected


def test_a_stage_added_to_dvc_yaml_joins_the_plan_and_a_cycle_is_reported(cataloged_workspace):
    pipeline = read_yaml(path := cataloged_workspace.root / "dvc.yaml")
    stage = {"cmd": "livetee stage audit x", "deps": ["models/mockups/surface/samples"], "outs": ["audit"]}
    pipeline["stages"]["audit"] = stage
    pipeline["stages"]["register_mockup"]["do"]["deps"].append("audit")
    YAML().dump(pipeline, path)
    assert plan_stage_names(cataloged_workspace, "mockups", "surface").endswith(
        "evaluate_mockup audit register_mockup"
    )

    pipeline["stages"]["export_mockup"]["do"]["deps"].append("audit")
    YAML().dump(pipeline, path)
    with pytest.raises(LiveteeError, match="dependency cycle"):
        plan_stage_names(cataloged_workspace, "mockups", "surface")


def test_every_stage_has_a_function(checkout):
    definitions = {name: get_stage_definition(name) for name in read_yaml(checkout / "dvc.yaml")["stages"]}
    blender_stages = {name for name, definition in definitions.items() if definition.returns_plan}
    assert blender_stages == {"simulate", "render", "render_garments", "render_pairs", "render_material"}
    assert definitions["pretrain_encoder"].is_training and not definitions["export_design"].is_training
    with pytest.raises(LiveteeError, match="no stage 'run_suite'"):
        get_stage_definition("run_suite")
