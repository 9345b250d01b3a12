"""The settings that only `modgirt` has."""

from surveytao.config.base import Settings


class Modgirt(Settings):
    pass
