"""Which attributes of a class can be changed once it exists."""

from enum import Enum, EnumType
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

from parsearch._compat.classes import ABC_STATE
from parsearch.executors.modules.nodes import is_special


def changeable(kind: type) -> dict[str, Any]:
    """Methods and settings, without what Python and class decorators keep for themselves."""
    found = {}
    for name, value in vars(kind).copy().items():
        internal = name == ABC_STATE or type(value) in (GetSetDescriptorType, MemberDescriptorType)
        of_enum = isinstance(kind, EnumType) and (isinstance(value, Enum) or name.startswith("_"))
        is_method = callable(value) or type(value) in (classmethod, property)
        if not internal and (is_method or not (of_enum or is_special(name))):
            found[name] = value
    return found


def layout(kind: Any) -> tuple[str, ...]:
    """What is fixed when a class is made. It is empty for a class that can be built up from nothing."""
    own = vars(kind)
    fixed = [f"slot {name}" for name, value in own.items() if type(value) is MemberDescriptorType]
    fixed += [f"field {name}" for name in own.get("__dataclass_fields__", ())]
    if isinstance(kind, EnumType):
        members: Any = kind.__members__
        for name, member in members.items():
            fixed.append(f"{name}={member.value!r}" if isinstance(member.value, str | int | float) else name)
    return tuple(fixed)
