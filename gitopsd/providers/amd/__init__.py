from gitopsd.providers.base import Provider


class AmdProvider(Provider):
    pass
