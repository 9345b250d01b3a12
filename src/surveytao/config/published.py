"""The columns of the surveys sheet that describe a published table."""

from surveytao.config.base import Settings


class PublishedTable(Settings):
    pass
