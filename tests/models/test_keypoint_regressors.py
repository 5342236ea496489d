import numpy as np
import torch

from livetee.datasets.tracking_samples import LandmarkSamples, LocatorSamples
from livetee.models.keypoint_regressors import compute_landmark_error, decode_landmarks


def test_true_heat_maps_give_the_true_landmarks(tee, make_test_frame):
    _, uv, mask = make_test_frame(center=(60, 66), side=90, degrees=30, size=(128, 128))
    heat_maps, ground_truth = (
        torch.from_numpy(sample_class(tee.tracker.texture).make_label(uv, mask.astype(np.float32)))[
            None
        ].float()
        for sample_class in (LocatorSamples, LandmarkSamples)
    )
    assert (
        ground_truth[..., 2].all() and compute_landmark_error(decode_landmarks(heat_maps), ground_truth) < 1
    )
