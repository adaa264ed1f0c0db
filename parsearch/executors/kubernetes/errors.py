"""The error of this package, apart so that catching it imports nothing heavy."""


class KubernetesError(RuntimeError):
    """A cluster could not be made on Kubernetes. The message names the cause.

    Examples
    --------
    >>> issubclass(KubernetesError, RuntimeError)
    True
    """
