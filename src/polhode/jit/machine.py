"""Turns the text of a function into machine code for this processor. The only user of LLVM."""

import ctypes
import functools
import threading
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from polhode.jit.cache import cached

_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
_lock = threading.Lock()  # LLVM's global context is not safe to share.
_HUGE = 15_000  # Lines. To schedule so many for one processor takes seconds, and gains nothing.


@functools.cache
def _processor() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # On some platforms the processor's name is all that LLVM knows.
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def register_lanes() -> int:
    """As many lanes as fill a register. Most kernels would only spill with more."""
    return 8 if "+avx512f" in _processor()[2].split(",") else 4


def is_x86() -> bool:
    return _processor()[0].startswith("x86_64")


def _target() -> Any:
    triple, name, features = _processor()
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=name, features=features, opt=2, codemodel="jitdefault", jit=True
    )


def _optimised(text: str, target: Any) -> Any:
    if text.count("\n") > _HUGE and is_x86():
        text = text.replace(" nounwind", ' nounwind "tune-cpu"="x86-64"', 1)
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    # A program has no calls or repeats, and is in vectors already: little is left to do.
    passes = llvm.create_new_module_pass_manager()
    passes.add_dead_code_elimination_pass()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(2)))
    return module


def assembly(text: str) -> str:
    """The instructions that `text` becomes on this processor."""
    with _lock:
        target = _target()
        return str(target.emit_assembly(_optimised(text, target)))


@functools.lru_cache(maxsize=512)
def load(text: str) -> Any:
    """The function as a callable `(words, first, last)` that releases the interpreter's lock."""
    with _lock:
        target = _target()
        options = Path(__file__).read_text(encoding="utf-8")
        recipe = "\n".join([llvmlite.__version__, *_processor(), options, text])
        code = cached(recipe, lambda: target.emit_object(_optimised(text, target)))
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        loop = _SIGNATURE(engine.get_function_address("loop"))
    loop.engine = engine  # type: ignore[attr-defined]  # The engine owns the code's memory.
    return loop
