"""The latent space model."""
