from gitopsd.providers.base import Provider


class NvidiaProvider(Provider):
    pass
