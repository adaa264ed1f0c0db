"""Turns the kernel into machine code that runs without numba. Only a process of its own should do this."""

import os
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from parsearch.sharing.compiled import kernel

#: The name of the compiled function. It takes the address of one `RECORD`.
ENTRY = "parsearch_grow"
_DTYPES: dict[object, Any] = {
    kernel.Bytes: np.uint8,
    kernel.Int32s: np.int32,
    kernel.Int64s: np.int64,
    kernel.Float32s: np.float32,
    kernel.Float64s: np.float64,
}
#: A `kernel.Task`, with each array as its address.
RECORD = np.dtype(
    [(name, np.float64 if kind is float else np.int64) for name, kind in kernel.Task.__annotations__.items()]
)
# All that the code may call. LLVM ends a process that lacks a symbol.
_C_LIBRARY = {"log", "memcpy", "memmove", "memset", "sqrt"}


def target_machine() -> Any:
    """For any processor of this architecture, since unlike machines may share an installation."""
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(opt=3, codemodel="jitdefault", jit=True)


def compile_kernel() -> bytes:
    """An object file."""
    from llvmlite import binding

    function = _compile_function()
    module, machine = binding.parse_assembly(function.inspect_llvm()), target_machine()
    module.get_function(function.native_name).name = ENTRY
    for item in (*module.functions, *module.global_variables):
        if not item.is_declaration and item.name != ENTRY:
            item.linkage = "internal"
    # With one way in, LLVM can see that nothing raises, and drops numba's calls into Python.
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    needed = {item.name for item in (*module.functions, *module.global_variables) if item.is_declaration}
    if missing := {name for name in needed - _C_LIBRARY if not name.startswith("llvm.")}:
        raise RuntimeError(f"The compiled code needs {sorted(missing)}.")
    return machine.emit_object(module)


def _compile_function() -> Any:
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:  # Such as for debugging.
        del os.environ[name]
    os.environ["NUMBA_CPU_NAME"] = "generic"
    import numba
    from numba import extending, types

    options: dict[str, Any] = {
        "error_model": "numpy",
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
        "forceinline": True,
    }
    task_type = types.NamedTuple(
        [
            types.CPointer(numba.from_dtype(_DTYPES[kind])) if kind in _DTYPES else numba.typeof(kind())
            for kind in kernel.Task.__annotations__.values()
        ],
        kernel.Task,
    )

    @extending.intrinsic
    def count_trailing_zeros(typing_context: object, word: object) -> tuple[object, Callable[..., object]]:
        def generate(context: Any, builder: Any, signature: object, arguments: list[object]) -> object:
            return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

        return types.int64(types.int64), generate

    names = dict(vars(kernel))  # In which the compiled functions find each other.
    for name, item in vars(kernel).items():
        if isinstance(item, FunctionType) and item.__module__ == kernel.__name__:
            names[name] = numba.njit(**options)(FunctionType(item.__code__, names))
    names["lowest_bit"], grow = count_trailing_zeros, names["grow"]
    return numba.cfunc(types.int64(types.CPointer(task_type)), error_model="numpy")(
        lambda task: grow(task[0])
    )
