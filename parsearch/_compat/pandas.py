"""What parsearch uses of pandas beyond its public interface."""

from pandas.io.common import get_handle

__all__ = ["get_handle"]
