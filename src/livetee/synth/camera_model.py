"""Ink, exposure, blur, noise and JPEG compression of a synthetic photo."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from livetee.geometry.texture import Texture
from livetee.geometry.transforms import make_rotation
from livetee.media.color import LINEAR, to_bytes, to_linear, to_srgb
from livetee.synth.augmentation import sample_log_uniform, sample_shirt_color
from livetee.synth.layers import Layers, mix_images

LUMA = np.array([0.3, 0.59, 0.11])


@dataclass(frozen=True)
class CaptureParameters:
    """One shirt, printer and camera. A print and its design are rendered with the same parameters."""

    cloth: np.ndarray  # sRGB, 0 to 1
    ink_mixing: np.ndarray  # 3x3 on sRGB: desaturation and hue shift
    ink_curve: np.ndarray  # (256,) lookup table from uint8 sRGB to linear albedo
    exposure: np.ndarray  # RGB gain, which includes white balance
    contrast: float
    haze: float
    blur: np.ndarray  # kernel
    noise: float  # standard deviation in uint8 values
    jpeg: int  # quality; 100 disables compression

    @classmethod
    def sample_random(cls, rng: np.random.Generator, max_blur: float) -> Self:
        severity = rng.uniform(0.1, 1)
        saturation, black = 1 - severity * rng.uniform(0, 0.45), severity * rng.uniform(0, 0.06)
        hue = rng.normal(0, 0.05 * severity, (3, 3))
        offsets = (
            np.stack(np.meshgrid(*[np.arange(-4, 5)] * 2), axis=-1)
            @ make_rotation(rng.uniform(0, 7), 1, 1)[:2, :2]
        )
        radius = 0.25 + max_blur * rng.uniform(0, 1) ** 3
        motion_blur = max_blur * rng.uniform(0, 1.5) * (rng.random() < 0.15)
        blur = np.exp(-0.5 * ((offsets / [radius + motion_blur, radius]) ** 2).sum(axis=-1))
        if rng.random() < 0.2:  # in-camera sharpening
            blur += rng.uniform(0, 0.7) * (blur - cv2.GaussianBlur(blur, (3, 3), 0))
        is_significant = abs(blur).max(axis=0) + abs(blur).max(axis=1) > 0.02
        blur = blur[is_significant][:, is_significant]
        return cls(
            cloth=sample_shirt_color(rng),
            ink_mixing=saturation * np.eye(3)
            + (1 - saturation) * LUMA
            + hue
            - hue.mean(axis=1, keepdims=True),
            ink_curve=(black + (1 - black) * LINEAR ** np.exp(rng.normal(0, 0.15 * severity))).astype(
                np.float32
            ),
            exposure=np.exp(rng.normal(0, 0.13 * severity, 3))
            * sample_log_uniform(rng, *((0.08, 2) if rng.random() < 0.25 else (0.55, 1.4))),
            contrast=1 + severity * rng.uniform(-0.08, 0.2),
            haze=severity * rng.uniform(0, 0.15) ** 2,
            blur=(blur / blur.sum()).astype(np.float32),
            noise=rng.uniform(0.3, 1 + 5 * severity),
            jpeg=int(rng.integers(45, 96)) if rng.random() < 0.35 else 100,
        )

    def _apply_tone_curve(self, linear: np.ndarray) -> np.ndarray:
        encoded = to_srgb(
            cv2.transform(linear, np.column_stack([np.diag(self.exposure), np.full(3, self.haze)]))
        )
        return encoded * self.contrast - 0.25 * (self.contrast - 1)

    def expose_texture(
        self, layers: Layers, image: Texture, extent: np.ndarray, fine_uv: np.ndarray | None = None
    ) -> np.ndarray:
        """The noise-free photo of `image` on the layers, as (S, S, 3) float sRGB.

        `fine_uv`, at twice the layers' size, prevents aliasing where a fold compresses the print.
        """
        uv = layers.uv if fine_uv is None else fine_uv
        ink = cv2.resize(
            image.sample_colors(uv, extent * len(uv) / layers.side_length, self.cloth),
            (layers.side_length,) * 2,
        )
        ink = cv2.LUT(cv2.transform(ink, self.ink_mixing), self.ink_curve)
        if image.is_transparent:  # the ink model does not apply to bare cloth
            ink = mix_images(
                ink, np.full_like(ink, to_linear(self.cloth)), image.sample_transparency(layers.uv, extent)
            )
        return self.apply_optics(layers.composite_print(ink, to_linear(self.cloth), extent))

    def apply_optics(self, linear: np.ndarray) -> np.ndarray:
        """Apply blur, exposure and contrast to a linear image, and return float sRGB."""
        return self._apply_tone_curve(cv2.filter2D(linear, -1, self.blur))

    def compute_light_map(self, layers: Layers, size: int) -> np.ndarray:
        """(size, size, 4), as in Surface.light."""
        light, gloss = (cv2.resize(layer, (size, size)) for layer in (layers.light, layers.gloss))
        white, black = (
            np.maximum(self._apply_tone_curve(light * albedo + gloss[..., None]), 0)
            for albedo in self.ink_curve[[-1, 0]]
        )
        sheen = cv2.cvtColor(black, cv2.COLOR_RGB2GRAY)[..., None]
        return np.dstack([np.sqrt(np.maximum(white**2 - sheen**2, 0)), sheen])

    def add_sensor_noise(self, exposed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The uint8 photo, with sensor noise and compression."""
        noise = rng.random(exposed.shape, np.float32) - 0.5
        photo = to_bytes(exposed + noise * (self.noise * 12**0.5 / 255))
        if self.jpeg < 100:
            encoded = cv2.imencode(".jpg", photo[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, self.jpeg])[1]
            photo = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
        return photo
