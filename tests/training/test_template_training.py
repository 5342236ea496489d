import copy

import torch

from livetee.models.template_export import export_template_networks, load_template_networks
from livetee.models.template_refinement import TemplateNetworks
from livetee.resources import BUNDLED_TEMPLATE_DIRECTORY
from livetee.training.optimizer import MuonAdam
from livetee.training.template_objective import TemplateObjective, make_training_inputs
from livetee.training.template_training import TemplateData, fit_template_networks, freeze_for_tuning
from livetee.workspace.training_config import TrainingConfig


def test_the_loss_falls_and_reaches_every_network(template_synthesizer):
    torch.manual_seed(0)
    (inputs,), objective = (
        make_training_inputs(template_synthesizer, 1, 8),
        TemplateObjective(TemplateNetworks()),
    )
    optimizer, losses = MuonAdam(objective.parameters(), 0.002), []
    for _ in range(5):
        optimizer.zero_grad()
        (loss := objective(inputs)).backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < 0.95 * losses[0]
    for network in objective.networks.children():
        assert any(parameter.grad.any() for parameter in network.parameters() if parameter.ndim == 4)


def test_tuning_changes_neither_the_search_networks_nor_the_batch_statistics(template_synthesizer):
    networks, config = (
        load_template_networks(BUNDLED_TEMPLATE_DIRECTORY),
        TrainingConfig(steps=1, rate=1e-4, batch=8),
    )
    initial = copy.deepcopy(networks.state_dict())
    freeze_for_tuning(networks)
    data = TemplateData(template_synthesizer, template_synthesizer, 0, config, has_search_views=False)
    fit_template_networks(networks, data, config, "test")
    changed = [
        name for name, value in networks.state_dict().items() if not torch.equal(value.cpu(), initial[name])
    ]
    assert {name.split(".")[0] for name in changed} == {"photo_refiner", "video_refiner", "detail"}
    assert not any("running_" in name for name in changed)


def test_echoed_steps_reuse_samples_in_another_orientation_and_resume(template_synthesizer):
    config = TrainingConfig(steps=10, rate=1e-4, batch=2, echo=2)
    data = TemplateData(template_synthesizer, template_synthesizer, 0, config, has_search_views=False)
    batches = data.create_train_batches(config)
    photos = [inputs[0] for inputs, _ in batches]
    assert sum(torch.equal(photo, photos[0].flip(3)) for photo in photos) == 1
    assert len({photo.cpu().numpy().tobytes() for photo in photos}) == config.steps
    batches.start = 7
    torch.testing.assert_close([inputs[0] for inputs, _ in batches], photos[7:], rtol=0, atol=0)


def test_exported_networks_load_with_the_same_weights(tmp_path):
    torch.manual_seed(0)
    networks = TemplateNetworks()
    for name, values in networks.state_dict().items():
        if not name.endswith("_tracked"):
            values += 0.01 * torch.randn_like(values)
    export_template_networks(networks, tmp_path)
    torch.testing.assert_close(
        load_template_networks(tmp_path).state_dict(), networks.state_dict(), rtol=0, atol=0
    )
