"""The schema of catalog.yaml, which lists the entries that dvc.yaml expands its stages for."""

import operator
from typing import Any, Literal, Self

from pydantic import Field, model_validator
from ruamel.yaml import YAML

from livetee.errors import LiveteeError
from livetee.model_kinds import Material, ModelKind
from livetee.utils.atomic_write import write_atomically
from livetee.workspace.layout import ARTWORK_DIRECTORY, SHIRT_PHOTO_DIRECTORY, Method, Workspace
from livetee.workspace.names import BASE_PRINT, make_design_key
from livetee.workspace.params import Backbone, Name, Settings

MaterialName = Literal["flat", "foil", "embroidery", "puff"]


class PrintEntry(Settings):
    preset: Name
    from_scratch: bool
    # Defaults are not written, because DVC would retrain an entry of format 3 that gained a field.
    tuned: bool = Field(default=False, exclude_if=operator.not_)  # otherwise it has networks of its own
    footage: str = Field(default="", exclude_if=operator.not_)  # the directory of its frames


class TuningInputs(Settings):
    preset: Name
    footage: str  # without footage, another dependency, because dvc.yaml has no optional ones


class DriftReferenceEntry(Settings):
    print: Name
    preset: Name


class TrackerEntry(Settings):
    preset: Name
    from_scratch: bool
    artwork: str  # without artwork, another dependency, because dvc.yaml has no optional ones

    @classmethod
    def from_workspace(cls, workspace: Workspace, preset: str, from_scratch: bool) -> Self:
        has_artwork = (workspace.root / ARTWORK_DIRECTORY).is_dir()
        artwork = ARTWORK_DIRECTORY if has_artwork else f"data/scenes/{preset}"
        return cls(preset=preset, from_scratch=from_scratch, artwork=artwork)


class EncoderEntry(Settings):
    backbone: Backbone
    preset: Name

    @property
    def catalog_key(self) -> str:
        return f"{self.backbone.replace('.', '-')}+{self.preset}"


class DesignEntry(Settings):
    design: Name
    print: Name
    preset: Name
    recipe: Literal["perceptual", "nogan", "pix2pix"] = "perceptual"
    model: Literal["none", "finisher", "unet", "material"] = "finisher"
    material: MaterialName = Field(default="flat", exclude_if="flat".__eq__)
    backbone: Backbone = ""
    frozen: bool = True
    find_rate: bool = False
    start: str = ""  # the initial weights; stored because dvc.yaml has no conditionals

    @model_validator(mode="after")
    def _derive_start_weights(self) -> Self:
        if self.has_material:  # so that editing `material` alone is enough
            if self.print != BASE_PRINT:
                raise ValueError(f"a material serves every print, so its entry's print is {BASE_PRINT!r}")
            self.model, self.backbone, self.start = "material", "", ""
            return self
        if self.model == "material":
            self.model = "none"
        if (self.model == "unet") != bool(self.backbone):
            raise ValueError("a U-Net needs a backbone, and a finisher has none")
        general_weights = f"champions/prints/{self.print}/finisher.safetensors"
        self.start = (
            f"models/encoders/{self.encoder_entry.catalog_key}/encoder.safetensors"
            if self.backbone
            else general_weights
        )
        return self

    @property
    def has_material(self) -> bool:
        return self.material != Material.FLAT

    @property
    def catalog_key(self) -> str:
        return make_design_key(self.design, self.print)

    @property
    def data_target(self) -> str:
        """The DVC target that renders the data on which this entry's versions are compared."""
        if self.model == "none":
            return f"render@{self.preset}"
        return f"{'render_material' if self.has_material else 'render_pairs'}@{self.catalog_key}"

    @property
    def export_target(self) -> str:
        stage = {"none": "package_design", "material": "export_material"}.get(self.model, "export_design")
        return f"{stage}@{self.catalog_key}"

    @property
    def encoder_entry(self) -> EncoderEntry:
        return EncoderEntry(backbone=self.backbone, preset=self.preset)

    @property
    def run_title(self) -> str:
        """Such as 'unet resnet18 nogan' or 'foil perceptual'."""
        if self.has_material:
            return f"{self.material} {self.recipe}"
        if self.model == "none":
            return "flat untrained"
        return " ".join(
            filter(None, [self.model, self.backbone, self.recipe, "" if self.frozen else "unfrozen"])
        )


class DesignInputs(Settings):
    """The fields of a DesignEntry that dvc.yaml interpolates."""

    design: Name
    print: Name
    preset: Name
    model: str
    start: str


class StudyEntry(Settings):
    preset: Name


class MockupEntry(Settings):
    preset: Name
    # The method's training data and its two phases; stored because dvc.yaml has no conditionals.
    data: str
    phases: list[str]
    photos: str = ""  # of real fabric; without photos, `data`, because dvc.yaml has no optional dependencies

    @model_validator(mode="after")
    def _derive_photos(self) -> Self:
        self.photos = self.photos or self.data
        return self

    @classmethod
    def from_method(cls, method: str, preset: str, has_photos: bool = False) -> Self:
        if method == Method.SURFACE:
            phases, photos = ["draper", "mockup_finisher"], SHIRT_PHOTO_DIRECTORY if has_photos else ""
            return cls(preset=preset, data=f"data/scenes/{preset}", phases=phases, photos=photos)
        return cls(preset=preset, data=f"data/latents/{preset}", phases=["latents", "diffusion"])


class GarmentNetworkEntry(Settings):
    photos: str  # without photos, another dependency, because dvc.yaml has no optional ones

    @classmethod
    def from_workspace(cls, workspace: Workspace, preset: str) -> Self:
        has_photos = (workspace.root / SHIRT_PHOTO_DIRECTORY).is_dir()
        return cls(photos=SHIRT_PHOTO_DIRECTORY if has_photos else f"data/garments/{preset}")


class ListingEntry(Settings):
    design: Name
    photo: str  # this path and `output` are relative to the workspace
    output: str
    models: str  # a digest of the mock-up models, so that DVC notices a new champion or an upgrade


CatalogEntry = DesignEntry | PrintEntry | MockupEntry | StudyEntry | TrackerEntry


class Catalog(Settings):
    shipped: str  # digest of the package's models, so that DVC notices an upgrade
    scene_sets: list[Name]
    prints: dict[Name, PrintEntry]
    designs: dict[str, DesignEntry]
    encoders: dict[str, EncoderEntry] = Field(default_factory=dict)
    locator_studies: dict[Name, StudyEntry] = Field(default_factory=dict)  # by print
    mockups: dict[Name, MockupEntry] = Field(default_factory=dict)  # by method
    latent_sets: list[Name] = Field(default_factory=list)
    trackers: dict[Name, TrackerEntry] = Field(default_factory=dict)
    garment_networks: dict[Name, GarmentNetworkEntry] = Field(default_factory=dict)  # by preset
    listings: dict[str, ListingEntry] = Field(default_factory=dict)  # by DESIGN+GARMENT
    shipped_tracker: str = ""  # as `shipped`, for the template networks
    # `derive_sections` divides `prints` between these two, because dvc.yaml has no conditionals.
    dedicated_prints: dict[Name, PrintEntry] = Field(default_factory=dict)
    tuned_prints: dict[Name, TuningInputs] = Field(default_factory=dict)
    drift_references: dict[str, DriftReferenceEntry] = Field(default_factory=dict)  # also derived
    # And it divides `designs` between these three.
    untrained_designs: dict[str, DesignInputs] = Field(default_factory=dict)
    trained_designs: dict[str, DesignInputs] = Field(default_factory=dict)
    material_designs: dict[str, DesignInputs] = Field(default_factory=dict)

    @classmethod
    def from_workspace(cls, workspace: Workspace) -> Self:
        return cls.read_file(workspace.root / "catalog.yaml")

    def get_entries(self, section: str) -> dict[str, Any]:
        return getattr(self, section)

    def get_image_name(self, kind: str, key: str) -> str:
        """A design's key also names its print, whereas a print's key is its image's name."""
        return self.designs[key].design if kind == ModelKind.DESIGN else key

    def choose_design_entry(
        self, design: str, print_name: str, preset: str, material: str | None, training: dict[str, Any]
    ) -> DesignEntry:
        """`training` has the DesignEntry fields that were asked for.

        Without `material`, a design keeps its own. Without `training` either, it keeps its model and recipe.
        """
        base_entry = self.designs.get(make_design_key(design, BASE_PRINT))
        stored_material = base_entry.material if base_entry else Material.FLAT
        new_material = material or stored_material
        if new_material != Material.FLAT:
            if "model" in training:
                raise LiveteeError(
                    f"{new_material} has its own model; omit --model and --backbone, or add --material flat"
                )
            print_name = BASE_PRINT
        elif stored_material != Material.FLAT and print_name != BASE_PRINT:
            raise LiveteeError(
                f"{design} is in {stored_material}, which serves every print; "
                "first onboard it with --material flat and no --print, or choose another --name"
            )
        stored_entry = self.designs.get(make_design_key(design, print_name))
        if stored_entry and not (material or training):
            return DesignEntry.model_validate(stored_entry.model_dump() | {"preset": preset})
        fields = {"model": "finisher" if training else "none", "material": new_material} | training
        return DesignEntry.model_validate({"design": design, "print": print_name, "preset": preset} | fields)

    def add_entry(self, section: str, key: str, entry: CatalogEntry) -> None:
        """Also adds the scene set, the encoder and the latent set that `entry` needs."""
        self.get_entries(section)[key] = entry
        self.scene_sets = sorted({*self.scene_sets, entry.preset})
        if isinstance(entry, DesignEntry) and entry.backbone:
            self.encoders[entry.encoder_entry.catalog_key] = entry.encoder_entry
        if isinstance(entry, MockupEntry) and key != Method.SURFACE:
            self.latent_sets = sorted({*self.latent_sets, entry.preset})

    def _select_designs(self, *models: str) -> dict[str, DesignInputs]:
        return {
            key: DesignInputs(**entry.model_dump(include=set(DesignInputs.model_fields)))
            for key, entry in self.designs.items()
            if entry.model in models
        }

    def derive_sections(self) -> None:
        self.untrained_designs = self._select_designs("none")
        self.trained_designs = self._select_designs("finisher", "unet")
        self.material_designs = self._select_designs("material")
        self.dedicated_prints = {name: entry for name, entry in self.prints.items() if not entry.tuned}
        self.tuned_prints = {
            name: TuningInputs(preset=entry.preset, footage=entry.footage or f"data/scenes/{entry.preset}")
            for name, entry in self.prints.items()
            if entry.tuned
        }
        references = [(BASE_PRINT, preset) for preset in self.scene_sets]
        references += [(name, entry.preset) for name, entry in self.prints.items()]
        self.drift_references = {
            f"{name}+{preset}": DriftReferenceEntry(print=name, preset=preset) for name, preset in references
        }

    def write_file(self, workspace: Workspace) -> None:
        self.derive_sections()
        yaml = YAML(typ="safe")
        yaml.default_flow_style = False
        with write_atomically(workspace.root / "catalog.yaml") as temporary_path:
            yaml.dump(self.model_dump(), temporary_path)
