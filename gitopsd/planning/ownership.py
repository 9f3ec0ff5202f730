from gitopsd.model.ownership import Owner

__all__ = ["Owner"]
