import shutil
from itertools import product

import numpy as np

from livetee.media.image_io import read_rgb, write_photo


def test_each_design_in_a_directory_is_rendered_despite_an_invalid_one(run, tmp_path):
    write_photo(tmp_path / "shirt.png", np.full((200, 200, 3), 200, np.uint8))
    mask = np.zeros((200, 200, 4), np.uint8)
    mask[..., :3], mask[40:160, 40:160, 3] = 255, 255
    write_photo(tmp_path / "mask.png", mask)
    for name, color in (("a.png", (220, 0, 0)), ("a.jpg", (0, 220, 0)), ("b.webp", (0, 0, 220))):
        write_photo(tmp_path / "art" / name, np.full((32, 32, 3), color, np.uint8))
    (tmp_path / "art" / "bad.png").write_text("text")

    result = run("mockup", "shirt.png", "--design", "art", "--mask", "mask.png", "-o", "out", cwd=tmp_path)
    assert result.returncode == 1 and "bad.png" in result.stderr and len(result.stderr.splitlines()) == 1
    outputs = {path.name: read_rgb(path) for path in (tmp_path / "out").iterdir()}
    assert {name: rgb[100, 100].argmax() for name, rgb in outputs.items()} == {
        "a.png.png": 0,
        "a.jpg.png": 1,
        "b.png": 2,
    }
    assert (outputs["b.png"][:40] == 200).all()

    result = run(
        "mockup", "shirt.png", "--design", "art/a.png", "--box", "9,9,99,99", "-o", "shirt.png", cwd=tmp_path
    )
    assert result.returncode == 1 and "would be lost" in result.stderr


def test_a_batch_has_every_combination_and_a_contact_sheet(run, tmp_path, shirt_photos):
    shutil.copytree(shirt_photos, tmp_path / "shirts", ignore=shutil.ignore_patterns("*.md"))
    write_photo(tmp_path / "shirts" / "wall.png", np.full((200, 200, 3), 200, np.uint8))
    for name, level in (("white", 255), ("black", 0)):
        write_photo(tmp_path / "art" / f"{name}.png", np.full((32, 32, 3), level, np.uint8))
    command = ["mockup", "shirts", "--design", "art", "-o", "out", "--shirt-color"]
    result = run(*command, "c02020,#2020C0", "--shirt-color", "C02020", cwd=tmp_path)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "wall.png: no shirt was found" in line
    assert len(list((tmp_path / "out").iterdir())) == 9
    for photo, design, color in product(("dark", "dotted"), ("white", "black"), ("c02020", "2020c0")):
        rgb = read_rgb(tmp_path / "out" / f"{photo}_{design}_{color}.jpg")
        assert (rgb[240, 200].min() > 128) == (design == "white")
        assert rgb[360, 200].argmax() == (0 if color == "c02020" else 2)
    sheet = read_rgb(tmp_path / "out" / "contact-sheet.jpg").astype(int)
    assert min((sheet[..., channel] - sheet[..., 1] > 80).mean() for channel in (0, 2)) > 0.05

    (line,) = run(*command, "red", cwd=tmp_path).stderr.splitlines()
    assert "hexadecimal digits" in line
