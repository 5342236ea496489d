import json
import shutil

import numpy as np
from processes import list_executed_stages

from livetee.media.image_io import read_rgb, write_photo
from livetee.orchestration.removal import apply_removal, plan_removal


def test_onboarding_renders_only_the_new_garments_listing_images(onboarded_workspace, run, shirt_photos):
    root = onboarded_workspace.root
    (garments := root / "garments").mkdir()
    shutil.copy(shirt_photos / "dark.jpg", garments / "dark tee.jpg")
    write_photo(garments / "wall.png", np.full((200, 200, 3), 200, np.uint8))
    command = "onboard", "designs/waves.png", "--preset", "quick"
    result = run(*command, cwd=root)
    assert list_executed_stages(result) == ["render listing"]
    assert "skipped garments/wall.png: no shirt was found" in result.stderr
    first_image = root / "listings" / "waves" / "dark-tee.jpg"
    assert (
        np.abs(read_rgb(first_image).astype(int) - read_rgb(shirt_photos / "dark.jpg"))[
            170:230, 170:230
        ].mean()
        > 15
    )

    modification_time = first_image.stat().st_mtime_ns
    (garments / "wall.png").unlink()
    shutil.copy(shirt_photos / "dotted.jpg", garments)
    assert list_executed_stages(run(*command, cwd=root)) == ["render listing"]
    assert first_image.stat().st_mtime_ns == modification_time
    logged = onboarded_workspace.state_directory.glob("artifacts/designs/*/artifacts/listings/*")
    assert sorted(path.name for path in logged) == ["dark-tee.jpg", "dotted.jpg"]
    assert "nfiles: 2" in (root / "garments.dvc").read_text()
    assert json.loads(run("status", "--json", program="dvc", cwd=root).stdout) == {}

    apply_removal(onboarded_workspace, plan_removal(onboarded_workspace, "waves"))
    assert not list(root.glob("listings/*/*.jpg")) and len(list(garments.iterdir())) == 2
    assert "waves" not in (root / "dvc.lock").read_text() + (root / "catalog.yaml").read_text()
