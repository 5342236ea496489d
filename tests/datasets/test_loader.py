import pytest
import torch

from livetee.datasets.loader import CHUNK_SIZE, Batches
from livetee.synth.scenes import list_scene_files


@pytest.mark.parametrize(("batch", "echo"), [(16, 1), (100, 3)])
def test_each_sample_is_used_echo_times(first_onboarding, batch, echo):
    def generate_numbers(scene, rng, artworks):
        return ((number,) for number in rng.random((CHUNK_SIZE, 1)))

    files = list_scene_files(first_onboarding[0].get_scene_directory("quick"), "train")
    batches = [samples for (samples,) in Batches(generate_numbers, files, [0], 300, batch, echo)]
    assert [len(samples) for samples in batches] == [batch] * 300
    use_counts = torch.cat(batches).unique(return_counts=True)[1]
    assert use_counts.max() == use_counts.median() == echo


@pytest.mark.parametrize("start", [7, 30, 99])
def test_batches_resume_from_any_step(first_onboarding, start):
    def generate_numbers(scene, rng, artworks):
        return ((number,) for number in rng.random((CHUNK_SIZE, 1)))

    files = list_scene_files(first_onboarding[0].get_scene_directory("quick"), "train")
    all_batches, resumed_batches = (
        [batch for (batch,) in Batches(generate_numbers, files, [0], 100, 100, 2, start_step)]
        for start_step in (0, start)
    )
    assert torch.equal(torch.stack(all_batches[start:]), torch.stack(resumed_batches))
