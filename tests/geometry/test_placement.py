import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livetee import LiveteeError
from livetee.geometry.crop import CORNERS
from livetee.geometry.placement import Placement
from livetee.geometry.transforms import transform_points


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.floats(0.1, 8), st.tuples(st.floats(-4, 4), st.floats(-4, 4)), st.floats(-720, 720), st.floats(0.2, 5)
)
def test_a_placed_design_keeps_its_shape_and_lies_within_the_bounds(scale, offset, rotation, aspect):
    placement = Placement(scale, offset, rotation)
    corners = transform_points(np.linalg.inv(placement.compute_matrix(aspect)), CORNERS)
    down, right = (corners[1:3] - corners[0]) * (aspect, 1)
    assert corners.mean(axis=0) == pytest.approx(np.add(offset, 0.5), abs=1e-6)
    assert np.linalg.norm([right, down], axis=1) == pytest.approx([scale * aspect, scale])
    assert right @ down == pytest.approx(0, abs=1e-6)
    low, high = placement.compute_bounds(aspect)
    assert ((low - 1e-6 <= corners) & (corners <= high + 1e-6)).all()


def test_a_positive_rotation_is_clockwise():
    assert transform_points(Placement(rotation=90).compute_matrix(1), np.array([1, 0.5])) == pytest.approx(
        [0.5, 0]
    )


@pytest.mark.parametrize(
    "options", [{"scale": 0}, {"scale": np.nan}, {"offset": (9, 0)}, {"rotation": np.inf}]
)
def test_a_value_out_of_range_is_named(options):
    with pytest.raises(LiveteeError, match=next(iter(options))):
        Placement(**options)
