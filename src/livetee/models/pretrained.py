"""Pretrained weights: VGG-16 for the perceptual loss, and backbones. Importing this loads no torch."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import constants

from livetee.errors import LiveteeError

VGG, WEIGHTS_FILE = "timm/vgg16.tv_in1k", "model.safetensors"
DINO = "vit_small_patch14_dinov2.lvd142m"
MAX_TIMEOUT_SECONDS = 86400


@contextmanager
def _translate_download_errors(repository: str) -> Iterator[None]:
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    # A user may set HF_HUB_ETAG_TIMEOUT to years to mean "none", which overflows the HTTP client's poll().
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    try:
        yield
    except Exception as error:  # huggingface_hub does not wrap its HTTP client's errors
        raise LiveteeError(
            f"cannot download the pretrained weights {repository} from huggingface.co "
            f"({type(error).__name__}); check the network and run this again"
        ) from None


def _fetch_weights(repository: str) -> Path:
    cached = huggingface_hub.try_to_load_from_cache(repository, WEIGHTS_FILE)
    if isinstance(cached, str):
        return Path(cached)
    with _translate_download_errors(repository):
        return Path(huggingface_hub.hf_hub_download(repository, WEIGHTS_FILE))


def fetch_vgg_weights() -> Path:
    """The path of the cached weights; the first call downloads 528 MB."""
    return _fetch_weights(VGG)


def fetch_backbone_weights(name: str) -> dict[str, Any]:
    """Download a timm model's weights, if it has any, and return the `create_model` arguments for them."""
    import timm

    try:
        source = (
            timm.models.get_pretrained_cfg(name)
            if re.fullmatch(r"[\w.]+", name) and timm.is_model(name)
            else None
        )
    except RuntimeError:  # an unknown tag
        source = None
    if source is None:
        raise LiveteeError(
            f"timm has no model {name!r}; try resnet18, mobilenetv3_small_100 or efficientnet_b0"
        )
    if not source.hf_hub_id:
        return {}
    return {"pretrained": True, "pretrained_cfg_overlay": {"file": str(_fetch_weights(source.hf_hub_id))}}
