"""Makes the README's image from two photos of Alexey Grigorev's clothing data set (CC0).

python docs/shirt.py DIRECTORY    it holds the photos at 400x533 px
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import livetee
from livetee.media.image_io import read_rgb

EXAMPLES = {"c7036eae": (np.s_[108:340, 98:328], "grove"), "56df5a3e": (np.s_[152:324, 108:290], "bolt")}

rows = []
for name, (box, design) in EXAMPLES.items():
    photo = read_rgb(Path(sys.argv[1], f"{name}.jpg"))
    tee = livetee.load(print=photo[box])
    results = [tee.apply(photo, image) for image in (np.zeros((1, 1, 4), np.uint8), design)]
    rows.append(np.hstack([photo, *results])[30:430])
Image.fromarray(np.vstack(rows)).save(Path(__file__).with_suffix(".webp"), quality=88)
