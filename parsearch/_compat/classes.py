"""The private names that Python and cloudpickle use to build classes. They are only compared, never read."""

#: Where ``abc`` keeps its caches in a class.
ABC_STATE = "_abc_impl"


def sets_class_state(module: str, name: str) -> bool:
    """Whether a pickle names the function with which cloudpickle fills in a class that travels by value."""
    return name == "_class_setstate" and module.startswith("cloudpickle")
