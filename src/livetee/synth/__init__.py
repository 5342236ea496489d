"""Synthetic data: Blender scenes and the photos that are composited from them."""
