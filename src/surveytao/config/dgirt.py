"""The settings that only `dgirt` has."""

from surveytao.config.base import Settings


class Dgirt(Settings):
    pass
