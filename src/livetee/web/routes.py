"""The HTTP API for photos, designs, prints and the printable print."""

import hashlib
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, File, Form, Request, Response, UploadFile

from livetee.apply_files import apply_to_photo, prepare_mockup
from livetee.errors import LiveteeError
from livetee.geometry.placement import Placement
from livetee.media.image_io import read_photo, read_rgb, write_photo
from livetee.prints.export import SHIRT_WIDTH, Paper, write_printable
from livetee.runtime.mockup import ShirtPhoto
from livetee.runtime.print_area import PRINT_AREAS, PrintPosition
from livetee.runtime.shirt_recoloring import parse_color
from livetee.runtime.validation import parse_box
from livetee.web.dependencies import (
    BoxField,
    DesignField,
    ModelServiceDependency,
    PhotoField,
    PlacementDependency,
    PositionField,
    PrintField,
    TrimField,
    create_response,
    queue_request,
)
from livetee.web.editor_layers import EditorLayers, compute_editor_layers
from livetee.web.limits import MB, PHOTO
from livetee.web.mockup_placement import convert_box, place_design
from livetee.web.thumbnails import encode_thumbnail
from livetee.web.uploads import create_upload_directory, save_image_upload
from livetee.workspace.layout import Method

router = APIRouter(prefix="/api")
RESPONSE_FORMATS = {"JPEG": "jpeg", "MPO": "jpeg", "HEIF": "jpeg", "WEBP": "webp"}  # all others become PNG

FormatField = Annotated[Literal["jpeg", "png", "webp"] | None, Form(description="By default, the photo's.")]


@router.post("/apply", response_class=Response, responses={200: {"content": {"image/*": {}}}})
async def apply_photo(
    request: Request,
    service: ModelServiceDependency,
    placement: PlacementDependency,
    photo: PhotoField,
    design: DesignField,
    print_upload: PrintField = None,
    box: BoxField = "",
    format: FormatField = None,
    trim: TrimField = False,
) -> Response:
    """Applies the design to a photo. The header X-Livetee-Prints is the number of replaced prints."""
    parsed_box = parse_box(box) if box else None

    def handle_request(directory: Path) -> Response:
        start_time = time.perf_counter()
        source, input_format = save_image_upload(photo, directory / "photo", PHOTO)
        output_format = format or RESPONSE_FORMATS.get(input_format, "png")
        output, tee = directory / f"result.{output_format}", service.load_tee(print_upload, directory)
        loaded_design = replace(service.load_design(tee, design, directory, trim), placement=placement)
        surfaces = apply_to_photo(
            tee, loaded_design, source, output, parsed_box, PHOTO.megapixels * MB
        ).surfaces
        if not print_upload:
            service.metrics.record_frame("photo", time.perf_counter() - start_time, surfaces)
        return create_response(
            output.read_bytes(), f"image/{output_format}", {"X-Livetee-Prints": str(len(surfaces))}
        )

    return await queue_request(request, handle_request)


@router.post("/mockup", response_class=Response, responses={200: {"content": {"image/*": {}}}})
async def create_mockup(
    request: Request,
    service: ModelServiceDependency,
    adjustment: PlacementDependency,
    photo: PhotoField,
    design: DesignField,
    print_upload: PrintField = None,
    position: PositionField = None,
    shirt_color: Annotated[str, Form(description="Hexadecimal, such as 1e3a5f: recolors the shirt.")] = "",
    box: Annotated[str, Form(description="X,Y,W,H: where the design goes; overrides the placement.")] = "",
    mask: Annotated[UploadFile | None, File(description="Of the photo's size; white where it goes.")] = None,
    method: Annotated[Method, Form()] = Method.SURFACE,
    format: FormatField = None,
    trim: TrimField = False,
) -> Response:
    """Draws the design on a plain shirt, after erasing `print`. Scale, offset and rotate move it."""
    parsed_box, is_moved = parse_box(box) if box else None, adjustment != Placement()
    if is_moved and not box and (mask or print_upload):
        raise LiveteeError("scale, offset and rotate need a box when there is a mask or a print; add box")
    if shirt_color:
        parse_color(shirt_color)

    def handle_request(directory: Path) -> Response:
        source, input_format = save_image_upload(photo, directory / "photo", PHOTO)
        mask_path = save_image_upload(mask, directory / "mask", PHOTO)[0] if mask else None
        output = directory / f"result.{format or RESPONSE_FORMATS.get(input_format, 'png')}"
        tee, target_box = service.load_tee(print_upload, directory), parsed_box
        artwork = service.load_artwork(design, directory, trim)
        if is_moved:
            rgb, area_name = read_photo(source).rgb, position or PrintPosition.FULL_FRONT
            area = convert_box(parsed_box) if parsed_box else ShirtPhoto(rgb).locate_area(area_name)
            anchor = 0.5 if parsed_box else PRINT_AREAS[area_name].anchor
            artwork, target_box = place_design(artwork, area, anchor, adjustment, rgb)
        erasing_tee = tee if print_upload else None
        writer = prepare_mockup(tee, source, target_box, mask_path, method, erasing_tee, position)
        writer(artwork, output, shirt_color or None)
        return create_response(output.read_bytes(), f"image/{output.suffix[1:]}")

    return await queue_request(request, handle_request)


@router.post("/layers", response_model=EditorLayers)
async def get_layers(
    request: Request,
    service: ModelServiceDependency,
    photo: PhotoField,
    print_upload: PrintField = None,
    position: PositionField = None,
) -> Response:
    """Whether the photo shows the print, and the layers on which the page's editor previews a design."""

    def handle_request(directory: Path) -> Response:
        rgb = read_photo(save_image_upload(photo, directory / "photo", PHOTO)[0]).rgb
        layers = compute_editor_layers(
            service.load_tee(print_upload, directory), rgb, position or PrintPosition.FULL_FRONT
        )
        return create_response(layers.model_dump_json().encode(), "application/json")

    return await queue_request(request, handle_request)


@router.post("/preview", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
async def convert_preview(request: Request, photo: PhotoField) -> Response:
    """The photo as an upright JPEG, for browsers that cannot show its format."""

    def handle_request(directory: Path) -> Response:
        write_photo(
            directory / "result.jpg", read_rgb(save_image_upload(photo, directory / "photo", PHOTO)[0])
        )
        return create_response((directory / "result.jpg").read_bytes(), "image/jpeg")

    return await queue_request(request, handle_request)


def _create_thumbnail_response(upload: UploadFile, thumbnail: bytes) -> Response:
    upload.file.seek(0)
    digest = hashlib.file_digest(upload.file, "sha256").hexdigest()  # type: ignore[call-overload]
    return create_response(thumbnail, "image/webp", {"X-Livetee-Digest": digest})


@router.post("/check/design", response_class=Response, responses={200: {"content": {"image/webp": {}}}})
async def check_design(request: Request, service: ModelServiceDependency, design: UploadFile) -> Response:
    """Validates a design and returns its thumbnail. X-Livetee-Digest is the file's SHA-256."""

    def handle_request(directory: Path) -> Response:
        pixels = service.load_design_image(design, directory)
        return _create_thumbnail_response(design, encode_thumbnail(pixels))

    return await queue_request(request, handle_request)


@router.post("/check/print", response_class=Response, responses={200: {"content": {"image/webp": {}}}})
async def check_print(
    request: Request,
    service: ModelServiceDependency,
    print_upload: Annotated[UploadFile, File(alias="print")],
) -> Response:
    """Like /api/check/design, for a print. It is rejected if it cannot be tracked."""

    def handle_request(directory: Path) -> Response:
        pixels = service.read_print_upload(print_upload, directory)
        service.create_tee(pixels)
        return _create_thumbnail_response(print_upload, encode_thumbnail(pixels))

    return await queue_request(request, handle_request)


@router.get("/designs")
def list_designs(service: ModelServiceDependency) -> list[dict[str, str | int | None]]:
    """The workspace's designs with their champions' versions, then the built-in ones."""
    return [
        {"name": name, "version": service.get_promotion_result(name).champion}
        for name in service.list_design_names()
    ]


@router.get("/designs/{name}", response_class=Response, responses={200: {"content": {"image/webp": {}}}})
async def get_thumbnail(service: ModelServiceDependency, name: str) -> Response:
    return create_response(await service.run_in_worker(service.get_thumbnail, name), "image/webp")


@router.get("/print.webp", response_class=Response, responses={200: {"content": {"image/webp": {}}}})
async def get_print_thumbnail(service: ModelServiceDependency) -> Response:
    """The print that is tracked in requests without one."""
    return create_response(await service.run_in_worker(service.get_print_thumbnail), "image/webp")


@cache
def _render_print_pdf(paper: Paper | None) -> bytes:
    with create_upload_directory() as directory:
        write_printable(directory / "print.pdf", SHIRT_WIDTH, paper)
        return (directory / "print.pdf").read_bytes()


@router.get("/print.pdf", response_class=Response, responses={200: {"content": {"application/pdf": {}}}})
async def get_print_pdf(service: ModelServiceDependency, paper: Paper | None = None) -> Response:
    """The base print as a PDF, fitted to `paper`, or at shirt size without it."""
    return create_response(await service.run_in_worker(_render_print_pdf, paper), "application/pdf")
