"""Drives the app's page as a user does: by touch at the phone's size, and by mouse at the desktop's."""

import base64
import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

SCREENS = {
    "phone": {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True},
    "desktop": {"viewport": {"width": 1280, "height": 800}},
}
REPLACED_HINT, MOCKUP_HINT = "Drag the design to move it", "this is a mock-up"
DROP_SCRIPT = """(element, [name, content]) => {
    const dataTransfer = new DataTransfer(), bytes = Uint8Array.from(atob(content), c => c.charCodeAt(0));
    dataTransfer.items.add(new File([bytes], name));
    element.dispatchEvent(new DragEvent('drop', {dataTransfer, bubbles: true}));
}"""
GREENNESS_SCRIPT = """element => {
    const pixel = new OffscreenCanvas(9, 9).getContext('2d');
    if (element.width || element.videoWidth) pixel.drawImage(element, 0, 0, 9, 9);
    const [red, green, blue] = pixel.getImageData(4, 4, 1, 1).data;
    return green - Math.max(red, blue);
}"""
expect.set_options(timeout=40_000)


def find_green_bounds(image):
    """The left, top, right and bottom of the green design, in fractions of the image's size."""
    pixels = np.array(image.convert("RGB")).astype(int)
    is_green = (pixels[..., 1] - pixels[..., ::2].max(axis=2) > 60) & (np.ptp(pixels[..., ::2], axis=2) < 30)
    rows, columns = np.nonzero(is_green)
    assert len(rows) > 100, "the image shows no green design"
    return np.quantile([columns / image.width, rows / image.height], [0.002, 0.998], axis=1).ravel()


class AppPage:
    def __init__(self, page, has_touch):
        self.page, self.has_touch = page, has_touch
        self._devtools = page.context.new_cdp_session(page)

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def wait_for_load(self):
        expect(self["#print-gallery label"].first).to_be_attached()

    def upload_file(self, field, name, content):
        self.page.set_input_files(field, {"name": name, "mimeType": "", "buffer": content})

    def drop_file(self, selector, name, content):
        self[selector].evaluate(DROP_SCRIPT, [name, base64.b64encode(content).decode()])

    def upload_design(self, name, content):
        self.upload_file("#design", name, content)
        expect(self.page.get_by_role("radio", name=name)).to_be_checked()

    def select_tile(self, name):
        self.page.get_by_title(name, exact=True).click()

    def wait_for_hint(self, hint=REPLACED_HINT):
        expect(self["#status"]).to_contain_text(hint)

    def wait_for_error(self, selector, text):
        expect(self[selector]).to_contain_text(text)
        expect(self[selector]).to_be_in_viewport(ratio=0.99)

    def wait_for_green(self, selector):
        """Waits until the center of an image, video or canvas shows the green design."""
        for _ in range(400):
            if self[selector].evaluate(GREENNESS_SCRIPT) > 60:
                return
            self.page.wait_for_timeout(100)
        raise AssertionError(f"{selector} does not show the green design")

    def capture_element(self, selector="#frame"):
        return Image.open(io.BytesIO(self[selector].screenshot()))

    def download_file(self, selector="#download"):
        expect(self[selector]).to_be_enabled()
        with self.page.expect_download() as download:
            self[selector].click()
        return download.value

    def download_green_bounds(self):
        return find_green_bounds(Image.open(self.download_file().path()))

    def get_center(self, selector):
        """The element's center, in fractions of the frame's size."""
        box, frame = self[selector].bounding_box(), self["#frame"].bounding_box()
        return np.array(
            [
                (box[start] + box[length] / 2 - frame[start]) / frame[length]
                for start, length in (("x", "width"), ("y", "height"))
            ]
        )

    def _send_touches(self, event_type, points):
        touches = [{"x": x, "y": y, "id": index} for index, (x, y) in enumerate(points)]
        self._devtools.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": touches})

    def press_and_move(self, *paths):
        """Each path is one pointer's start and end, in fractions of the frame's size."""
        self["#frame"].scroll_into_view_if_needed()
        box = self["#frame"].bounding_box()
        starts, ends = (np.array(paths) * [box["width"], box["height"]] + [box["x"], box["y"]]).swapaxes(0, 1)
        if not self.has_touch:
            self.page.mouse.move(*starts[0])
            self.page.mouse.down()
            self.page.mouse.move(*ends[0], steps=3)
            return
        self._send_touches("touchStart", starts)
        for points in np.linspace(starts, ends, 5)[1:]:
            self._send_touches("touchMove", points)
            self.page.wait_for_timeout(20)
        self.page.wait_for_timeout(120)  # a fast release is a fling, which swallows the next tap

    def release_pointers(self):
        if self.has_touch:
            self._send_touches("touchEnd", [])
        else:
            self.page.mouse.up()

    def drag_pointers(self, *paths):
        self.press_and_move(*paths)
        self.release_pointers()

    def pick_print(self, start, end):
        self["#pick"].click()
        expect(self["#picker"]).to_be_visible()
        self.drag_pointers((start, end))
        expect(self["#picker"]).to_be_hidden()

    def start_camera(self):
        self.page.context.grant_permissions(["camera"])
        self.page.get_by_text("Live camera").click()
        self["#camera"].click()
        expect(self["#screen"]).to_be_visible()

    def open_output_page(self, server):
        """Opens the OBS address in a context with no cookies, as OBS does."""
        output = self.page.context.browser.new_page()
        self.page.context.on("close", lambda _: output.close())
        output.goto(server.url + self["#obs"].get_attribute("href"))
        return AppPage(output, False)
