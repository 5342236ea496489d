import av
import numpy as np
import pytest

from livetee.media.image_io import read_rgb, write_photo
from livetee.workspace.footage import MAX_FRAME_SIDE, extract_frames, list_frame_files


def test_a_clip_is_sampled_evenly_into_contiguous_splits(tmp_path):
    with av.open(tmp_path / "ramp.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 30, width=64, height=48)
        for level in range(0, 240, 2):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((48, 64, 3), level, np.uint8))))
        container.mux(stream.encode())
    extract_frames([tmp_path / "ramp.mp4"], tmp_path / "frames")
    splits = [list_frame_files(tmp_path / "frames", split) for split in ("train", "valid", "test")]
    assert list(map(len, splits)) == [24, 8, 8]
    levels = [read_rgb(file).mean() for files in splits for file in files]
    assert levels == pytest.approx(range(0, 240, 6), abs=4)


def test_a_single_large_photo_is_reduced_and_used_for_training(tmp_path):
    write_photo(tmp_path / "photo.png", np.zeros((1000, 2 * MAX_FRAME_SIDE, 3), np.uint8))
    extract_frames([tmp_path / "photo.png"], tmp_path / "frames")
    (file,) = list_frame_files(tmp_path / "frames", "train")
    assert read_rgb(file).shape == (500, MAX_FRAME_SIDE, 3)
