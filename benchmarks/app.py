"""Benchmarks `livetee serve` on loopback: start-up, upload overhead, the live view, the editor and load.

python benchmarks/app.py FRAME    a file rendered by frames.py
"""

import argparse
import io
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil
from clips import Clip, add_noise
from PIL import Image
from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

import livetee
from livetee.apply_files import apply_to_photo
from livetee.utils.timing import measure_milliseconds

REQUEST_COUNT, CLIENT_COUNT = 2000, 16


def encode_jpeg(rgb: np.ndarray) -> bytes:
    Image.fromarray(rgb).save(content := io.BytesIO(), "JPEG", quality=90)
    return content.getvalue()


def measure_http_overhead(client: httpx.Client, photo: bytes, label: str, directory: Path) -> None:
    tee = livetee.load()
    (directory / "in.jpg").write_bytes(photo)
    variants = (
        lambda: client.post("/api/apply", files={"photo": photo}, data={"design": "tide"}).raise_for_status(),
        lambda: apply_to_photo(tee, tee.design("tide"), directory / "in.jpg", directory / "out.jpg", None),
    )
    http_ms, direct_ms = np.median(
        [[measure_milliseconds(variant) for variant in variants] for _ in range(9)], axis=0
    )
    print(f"{label}: {http_ms:.0f} ms over HTTP, {direct_ms:.0f} ms in-process, {http_ms / direct_ms:.2f}x")


def measure_live_view(url: str, frames: list[bytes]) -> None:
    """Sends one frame at a time, so that the latency excludes queueing."""
    with connect(f"ws{url[4:]}api/live", proxy=None, compression=None) as camera:
        latencies = [
            measure_milliseconds(lambda f: (camera.send(f), camera.recv(), camera.recv()), frame)
            for frame in frames * 5
        ]
    frame_rate = 1000 / np.mean(latencies[1:])
    print(f"live 720p: {frame_rate:.0f} fps, slowest 1% {np.percentile(latencies, 99):.0f} ms")


def measure_editor_preview(url: str) -> None:
    """The time from a key press on the sample's design until the frame with its preview is painted."""
    script = """async key => {
        const start = performance.now();
        document.getElementById('design-area').dispatchEvent(new KeyboardEvent('keydown', {key}));
        await new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)));
        return document.querySelector('#after canvas') ? performance.now() - start : NaN;
    }"""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(url)
        page.click("#sample")
        page.wait_for_selector("#download[href]")
        latencies = [page.evaluate(script, key) for key in ("ArrowLeft", "+", "]", "ArrowRight", "-") * 20]
    print(f"editor preview: median {np.median(latencies):.0f} ms, slowest {np.max(latencies):.0f} ms")


def run_load_test(client: httpx.Client, server: psutil.Process, photo: bytes) -> None:
    rng, design_field = np.random.default_rng(0), {"design": "tide"}

    def corrupt_photo() -> bytes:
        content = np.frombuffer(photo, np.uint8).copy()
        content[rng.integers(700, size=3)] = rng.integers(256, size=3)
        return content.tobytes()

    request_factories = [
        lambda: ({"photo": photo}, design_field),
        lambda: ({"photo": photo, "design": photo}, {}),
        lambda: ({"photo": corrupt_photo()}, design_field),
        lambda: ({"photo": photo[: rng.integers(len(photo))]}, design_field),
        lambda: ({"photo": rng.bytes(99_999)}, design_field),
        lambda: ({"photo": photo}, {"design": "../nothing"}),
        lambda: ({"photo": photo}, design_field | {"box": "1,2,3"}),
        lambda: ({"photo": photo, "design": ("a.svg", b"<svg")}, {}),
        lambda: ({"photo": photo, "design": ("a.mp4", photo)}, {}),
        lambda: ({"design": photo}, {}),
    ]

    def send_request(request: tuple[dict, dict]) -> int:
        return client.post("/api/apply", files=request[0], data=request[1]).status_code

    statuses, memory = Counter[int](), []
    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        for _ in range(5):
            statuses.update(
                pool.map(
                    send_request,
                    [
                        request_factories[rng.integers(len(request_factories))]()
                        for _ in range(REQUEST_COUNT // 5)
                    ],
                )
            )
            memory.append(round(server.memory_info().rss / 1e6))
    print(
        f"{REQUEST_COUNT} requests from {CLIENT_COUNT} clients: {dict(statuses)}; "
        f"MB after each fifth: {memory}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frame", type=Path)
    frame, rng = parser.parse_args().frame, np.random.default_rng(0)
    frames = [encode_jpeg(rgb) for rgb in Clip(frame).render_photos(60, rng)]
    command, start = [Path(sys.executable).with_name("livetee"), "serve", "--port", "0"], time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as directory,
        psutil.Popen(command, cwd=directory, stdout=-1, text=True) as server,
    ):
        try:
            url = server.stdout.readline().split()[1]
            client = httpx.Client(base_url=url, trust_env=False, timeout=60)
            client.get("/readyz").raise_for_status()
            print(f"ready after {time.perf_counter() - start:.2f} s")
            measure_live_view(url, frames)
            measure_editor_preview(url)
            run_load_test(client, server, encode_jpeg(Clip(frame, (640, 480)).warp_map("photo")))
            measure_http_overhead(client, frames[0], "720p", Path(directory))
            measure_http_overhead(
                client,
                encode_jpeg(add_noise(Clip(frame, (4032, 3024), 0.45).warp_map("photo"), rng)),
                "12 MP",
                Path(directory),
            )
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
