"""The training device, and the number of loader processes."""

import cv2
import torch


def select_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def get_loader_worker_count() -> int:
    """Loader workers share the CPU cores with training, unless it runs on a GPU."""
    cores = cv2.getNumberOfCPUs()
    return max(min(cores // 2, 6) if select_device().type == "cpu" else min(cores - 2, 14), 1)
