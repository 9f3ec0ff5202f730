from gitopsd.providers.base import Provider


class CozystackProvider(Provider):
    pass
