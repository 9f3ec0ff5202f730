from gitopsd.providers.base import Provider


class DraProvider(Provider):
    pass
