"""The settings that only `indicator` has."""

from surveytao.config.base import Settings


class Indicator(Settings):
    pass
