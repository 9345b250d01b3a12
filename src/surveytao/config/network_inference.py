"""The settings of diffusion, peer influence and permutation tests."""

from surveytao.config.network_input import Analysis

INFERENCE: tuple[type[Analysis], ...] = ()
