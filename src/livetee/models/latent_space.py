"""The shape of the diffusion latents, and the length of the noise schedule."""

STRIDE, LATENT_CHANNELS = 4, 8
NOISE_STEPS = 1000
