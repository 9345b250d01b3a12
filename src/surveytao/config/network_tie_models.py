"""The settings of statistical models of ties."""

from surveytao.config.network_input import Analysis

TIE_MODELS: tuple[type[Analysis], ...] = ()
