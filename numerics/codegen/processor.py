"""The processor that code is compiled for. LLVM is slow to import, so that waits until here."""

import functools
from typing import Any


@functools.cache
def machine() -> Any:
    """LLVM's description of this processor."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        *processor(), opt=3, codemodel="jitdefault", jit=True
    )


@functools.cache
def processor() -> tuple[str, str]:
    """Its name and its features."""
    import llvmlite.binding as llvm

    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
