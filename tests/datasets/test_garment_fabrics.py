import cv2
import numpy as np

from livetee.datasets.garment_fabrics import extract_fabrics
from livetee.datasets.mockup_samples import DraperSamples
from livetee.geometry.crop import make_uv_grid
from livetee.synth.layers import Layers

PLAIN = np.full((400, 300, 3), (90, 120, 160), np.uint8)
STRIPED = np.where((np.arange(400) % 16 < 8)[:, None, None], PLAIN, PLAIN // 3)


def test_creases_are_shading_stripes_are_albedo_and_prints_are_skipped():
    crease = 1 - 0.15 * np.exp(-(((np.arange(300) - 150) / 6) ** 2))
    printed = cv2.ellipse(PLAIN.copy(), (150, 208), (25, 60), 0, 0, 360, (240, 200, 30), -1)
    creased, _, striped, _ = extract_fabrics([(PLAIN * crease[:, None]).astype(np.uint8), printed, STRIPED])
    assert creased.shading.min() < 0.85 and np.ptp(creased.albedo[..., 2]) < 0.06
    assert np.ptp(striped.shading) == 0 and np.ptp(striped.albedo[..., 2]) > 0.25


def test_real_stripes_are_in_the_drapers_input_but_not_in_its_target():
    ones, gray = np.ones((320, 320), np.float32), np.full((320, 320, 3), 0.7, np.float32)
    scene = Layers(1.3 * make_uv_grid(320) - 0.15, ones, ones, 0 * ones, gray, 0 * ones, gray)
    generate_samples, rng = DraperSamples(list(extract_fabrics([STRIPED]))), np.random.default_rng(0)
    samples = [sample for _ in range(3) for sample in generate_samples(scene, rng, [PLAIN])]

    def measure_banding(image):
        return np.median(np.abs(image[6:] - image[:-6].astype(float))) / np.median(image)

    is_striped = np.array([measure_banding(pixels[0, 40:120, 40:120]) > 0.15 for pixels, _ in samples])
    assert 0.2 < is_striped.mean() < 0.8
    assert max(measure_banding(target[20:60, 20:60, 3]) for _, target in samples) < 0.06
