import json

import cv2
import numpy as np
import pytest

from livetee.media.image_io import read_rgb, write_photo
from livetee.monitoring.feature_log import DriftFeatures, FeatureLog


@pytest.mark.parametrize(
    ("is_degraded", "expected_features"), [(False, set()), (True, {"brightness", "blur"})]
)
def test_drift_is_detected_in_dim_blurred_footage_but_not_in_clean_footage(
    onboarded_workspace, run, make_test_frame, tmp_path, is_degraded, expected_features
):
    for step in range(5):
        frame = make_test_frame(degrees=9 * step, side=240 + 20 * step)[0]
        write_photo(
            tmp_path / f"{step}.jpg", cv2.GaussianBlur(frame, (0, 0), 2.5) // 3 if is_degraded else frame
        )
    result, directory = (
        run("drift", *tmp_path.glob("*.jpg"), cwd=onboarded_workspace.root),
        onboarded_workspace.get_report_directory("drift", "base"),
    )
    assert result.returncode == 3 * is_degraded, result.stderr
    assert "measuring" not in result.stderr  # the onboarding stored the reference
    report = json.loads((directory / "drift.json").read_text())
    assert (
        report["sightings"] == 5
        and expected_features <= set(report["drifted"])
        and "size" not in report["drifted"]
    )
    assert read_rgb(directory / "drift.png").std() > 10


def test_features_are_logged_at_most_once_a_second_and_expire(empty, tee, make_test_frame):
    feature_log, (surface,) = FeatureLog(empty, "base"), tee.find_surfaces(make_test_frame(side=260)[0])
    feature_log.add(surface)
    feature_log.add(surface)
    (file,) = empty.state_directory.rglob("*.csv")
    file.with_name("2001-01-01.v1.csv").write_text(file.read_text())
    file.write_text(f"{file.read_text()}0.5,0.")
    (logged,) = feature_log.read_recent(1)
    assert np.allclose(logged, DriftFeatures.from_surface(surface), 1e-3) and logged.size == pytest.approx(
        260, abs=5
    )
    feature_log.delete_older_than(30)
    assert list(file.parent.iterdir()) == [file]
