"""The page's photo view: sources, designs, prints, errors and the editor."""

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from web.app_page import MOCKUP_HINT, SCREENS, find_green_bounds

from livetee.media.image_open import register_heif

BLOCK_SITE_DATA = """for (const name of ['localStorage', 'sessionStorage', 'indexedDB'])
    Object.defineProperty(window, name, {get() { throw new DOMException('denied', 'SecurityError'); }})"""
FONT_SVG = b"""<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 9"><path d="M0 0h9v9H0"/>
    <text y="5" font-family="Absent Font">a</text></svg>"""


def test_a_photo_is_compared_and_failures_keep_the_last_valid_state(
    app, make_test_frame, encode_image, green_png
):
    def get_gallery_position():
        return app["#design-gallery"].evaluate("element => element.getBoundingClientRect().y + scrollY")

    gallery_position, rgb = get_gallery_position(), make_test_frame()[0]
    app.upload_design(name := '<img src=x onerror="alert(1)">.png', green_png)
    register_heif()
    app.upload_file("#source", "me.heic", encode_image(rgb, "HEIF"))  # which Chromium cannot show
    app.wait_for_hint()
    for split, is_green in (("10", True), ("90", False)):
        app["#split"].fill(split)
        screenshot = np.array(app.capture_element().convert("RGB").resize((640, 480)))
        assert (np.abs(screenshot[200:280, 280:360] - [63, 180, 63]).mean() < 12) == is_green

    jpeg = encode_image(rgb, "JPEG")
    for field, file_name, content, selector, message in (
        ("#source", "half.jpg", jpeg[: len(jpeg) // 2], "#stage-error", "damaged or incomplete; export it"),
        ("#source", "junk.mp4", b"junk" * 99, "#stage-error", "export it again as MP4"),
        ("#design", "broken.svg", b"<svg", "#design-error", "the SVG is invalid; export it again"),
        ("#print", "plain.png", green_png, "#print-error", "The print has"),
    ):
        app.upload_file(field, file_name, content)
        app.wait_for_error(selector, message)
        assert get_gallery_position() == gallery_position
    expect(app[".tile:has(.delete)"]).to_have_text([name])

    for fail_request, message in (
        (lambda route: route.abort(), "does not respond"),
        (lambda route: route.fulfill(status=503, json={"detail": "the server is busy"}), "is busy"),
    ):
        app.page.route("**/api/apply", fail_request)
        app.select_tile("tide")
        app.select_tile(name)
        expect(app["#download"]).to_be_disabled()
        app.wait_for_error("#stage-error", message)
        assert app["#download"].get_attribute("href") is None
        app.page.unroute("**/api/apply")
        app.page.get_by_role("button", name="Retry").click()
        app.wait_for_hint()
    expect(app["#stage-error"]).to_be_empty()
    download = app.download_file()
    assert download.suggested_filename == "me-livetee.jpg"
    assert find_green_bounds(Image.open(download.path())) == pytest.approx([0.3, 0.23, 0.7, 0.77], abs=0.03)
    assert app.page.evaluate("document.documentElement.scrollWidth") == app.page.viewport_size["width"]


def test_designs_are_legible_and_stored_once_until_deleted(app, encode_image, clip_directory):
    white_logo, black_logo = np.zeros((2, 64, 64, 4), np.uint8)
    white_logo[16:48, 16:48], black_logo[16:48, 16:48, 3] = 255, 255
    app.upload_design("white.png", encode_image(white_logo))
    app.upload_design("black.tif", encode_image(black_logo, "TIFF"))
    app.upload_design("clip.avi", (clip_directory / "clip.avi").read_bytes())
    app.drop_file("#design-gallery", "copy.png", encode_image(white_logo))
    expect(app.page.get_by_role("radio", name="white.png")).to_be_checked()
    expect(app["#welcome"]).to_be_visible()

    app.page.reload()
    expect(app[".tile:has(.delete)"]).to_have_text(["white.png", "black.tif", "clip.avi"])
    expect(app.page.get_by_role("radio", name="white.png")).to_be_checked()
    for name, expected_sign in (("white.png", 1), ("black.tif", -1)):
        tile = np.array(app.capture_element(f"[title='{name}'] img").convert("L").resize((16, 16)), int)
        assert expected_sign * (tile[8, 8] - tile[8, 2]) > 80
    assert (
        app["[title='clip.avi'] img"].evaluate("image => image.naturalWidth / image.naturalHeight") == 4 / 3
    )

    app.page.get_by_label("Delete white.png").click()
    expect(app["#design-gallery input"].first).to_be_checked()
    app.upload_design("font.svg", FONT_SVG)
    expect(app["#warnings"]).to_contain_text("Absent Font")
    app.page.reload()
    expect(app[".tile:has(.delete)"]).to_have_text(["black.tif", "clip.avi", "font.svg"])


def test_the_editor_moves_resizes_and_rotates_with_a_preview_and_undo(app, print_photo, encode_image):
    app.upload_design("wide.png", encode_image(np.full((32, 64, 3), (70, 200, 70), np.uint8)))
    app.upload_file("#source", "me.png", print_photo)
    initial = app.download_green_bounds()
    assert initial == pytest.approx([0.3, 0.365, 0.7, 0.635], abs=0.03)

    url = app["#download"].get_attribute("href")
    for point in ((0.5, 0.5), (0.1, 0.3)):
        app.drag_pointers((point, point))
    if app.has_touch:
        app.drag_pointers(((0.1, 0.7), (0.1, 0.2)))
        assert app.page.evaluate("scrollY") > 40
    assert app["#download"].get_attribute("href") == url and app["#undo"].is_disabled()

    requests = []
    app.page.on("request", lambda request: request.method == "POST" and requests.append(request))
    app.press_and_move(((0.5, 0.5), (0.5, 0.6)))
    preview = find_green_bounds(app.capture_element())
    assert not requests and app["#download"].is_disabled()
    app.release_pointers()
    moved = app.download_green_bounds()
    assert moved == pytest.approx(initial + np.array([0, 0.1, 0, 0.1]), abs=0.025)
    assert preview == pytest.approx(moved, abs=0.025)

    center, corner = np.array([0.5, 0.6]), app.get_center("[data-action=resize] >> nth=2")
    app.drag_pointers((corner, (center + corner) / 2))
    app.drag_pointers((app.get_center("#rotation-handle"), (0.8, 0.6)))
    assert app.download_green_bounds() == pytest.approx([0.45, 0.465, 0.55, 0.735], abs=0.025)
    app["#undo"].click()
    app.page.keyboard.press("Control+z")
    assert app.download_green_bounds() == pytest.approx(moved)
    app["#redo"].click()
    if app.has_touch:  # the second finger is outside the design
        app.drag_pointers((center, (0.4, 0.6)), ((0.7, 0.6), (0.8, 0.6)))
        assert app.download_green_bounds() == pytest.approx(moved, abs=0.03)
    app["#reset"].click()
    assert app.download_green_bounds() == pytest.approx(initial)


def test_a_plain_shirt_gets_a_placement_and_a_color(app, shirt_photos, encode_image):
    app.upload_design("wide.png", encode_image(np.full((16, 64, 3), (70, 200, 70), np.uint8)))
    app.upload_file("#source", "dark.jpg", (shirt_photos / "dark.jpg").read_bytes())
    app.wait_for_hint("No known print")
    full_front = app.download_green_bounds()
    center = (full_front[:2] + full_front[2:]) / 2
    assert app.get_center("#design-outline") == pytest.approx(center, abs=0.015)
    app.drag_pointers((center, center + np.array([0, 0.2])))
    assert app.download_green_bounds() - full_front == pytest.approx([0, 0.2, 0, 0.2], abs=0.02)
    app["#mockup-position"].select_option("left-chest")
    app["#shirt-color"].fill("#c02020")
    image = Image.open(app.download_file().path())
    assert find_green_bounds(image)[0] > center[0]
    assert image.getpixel((200, 300)) == pytest.approx((192, 32, 32), abs=30)


def test_an_unknown_print_gets_a_mockup_until_it_is_picked(
    app, own_photo, print_photo, encode_image, green_png
):
    app.upload_design("green.png", green_png)
    app.upload_file("#source", "plain.png", encode_image(np.full((480, 640, 3), 200, np.uint8)))
    app.wait_for_hint(MOCKUP_HINT)
    app.drag_pointers(((0.5, 0.4), (0.7, 0.5)))
    assert app.download_green_bounds() == pytest.approx([0.58, 0.34, 0.82, 0.66], abs=0.025)
    app["#split"].fill("100")
    assert app.capture_element().convert("RGB").resize((10, 10)).getpixel((7, 5)) == pytest.approx(
        (200,) * 3, abs=9
    )
    app["#pick"].click()
    app["#use-box"].click()
    app.wait_for_error("#stage-error", "The print has")
    app["#pick"].click()

    app.upload_file("#source", "own.png", encode_image(own_photo))
    expect(app["#undo"]).to_be_disabled()
    app.pick_print((0.6875, 0.75), (0.3125, 0.25))
    app.wait_for_hint()
    assert app.download_green_bounds() == pytest.approx([0.3125, 0.25, 0.6875, 0.75], abs=0.03)

    app.page.reload()
    expect(app.page.get_by_role("radio", name="Print 1")).to_be_checked()
    for photo, print_name in ((print_photo, "base"), (encode_image(np.roll(own_photo, 99, 1)), "Print 1")):
        app.upload_file("#source", "next.png", photo)
        expect(app.page.get_by_role("radio", name=print_name)).to_be_checked()
        app.wait_for_hint()
    app.page.get_by_label("Delete Print 1").click()
    expect(app["#print-gallery label"]).to_have_text(["base"])
    expect(app["#status"]).not_to_contain_text("Drag")


@pytest.mark.parametrize("screen", SCREENS)
def test_the_sample_is_operable_by_keyboard_with_site_data_blocked(open_app, app_server, screen, green_png):
    app = open_app(app_server, screen, init_script=BLOCK_SITE_DATA)

    def tab_and_press(selector, *keys):
        for _ in range(30):
            app.page.keyboard.press("Tab")
            if app.page.evaluate("selector => document.activeElement.matches(selector)", selector):
                break
        else:
            pytest.fail(f"Tab does not reach {selector}")
        for key in keys:
            app.page.keyboard.press(key)

    app.page.on("filechooser", lambda _: None)  # early, because Playwright takes a moment to intercept them
    app.wait_for_load()
    expect(app["#storage-note"]).to_be_visible()
    app.upload_design("green.png", green_png)
    tab_and_press("#sample", "Enter")
    app.wait_for_hint()
    tab_and_press("#split", "End")
    assert "--split: 100%" in app["#frame"].get_attribute("style")
    tab_and_press("#design-area", "Shift+ArrowLeft", "ArrowUp", "-", "]", "]")
    with app.page.expect_request("**/api/apply"):
        app.page.keyboard.press("]")
    placement = app.page.evaluate("async () => (await import('/static/store.js')).getHistory().placement")
    assert placement["offset"][0] < placement["offset"][1] < 0
    assert (placement["scale"], placement["rotate"]) == pytest.approx((1 / 1.05, 15), abs=0.001)
    with app.page.expect_file_chooser():
        tab_and_press("#source", "Space")
    tab_and_press("#pick", "Enter")
    expect(app["#picker"]).to_be_focused()
    for key in ("ArrowLeft", "Shift+ArrowRight", "Enter"):
        app.page.keyboard.press(key)
    expect(app.page.get_by_role("radio", name="Print 1")).to_be_checked()
    tab_and_press("[name=design]", "ArrowLeft")
    expect(app.page.get_by_role("radio", name="tide")).to_be_checked()


def test_the_api_docs_load_no_external_resources(open_app, app_server):
    expect(open_app(app_server, path="/docs")["[data-path='/api/apply']"]).to_be_visible()
