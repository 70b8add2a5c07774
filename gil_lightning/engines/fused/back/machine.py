"""Turns LLVM's text into machine code for this processor, and keeps that on disk."""

import ctypes
import hashlib
import platform
from contextlib import suppress
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from gil_lightning.engines.base import announce
from gil_lightning.utils.compile_cache import cache_folder, processor

NAME, FEATURES = processor()
X86 = platform.machine().lower() in ("x86_64", "amd64")
AVX512 = "+avx512dq" in FEATURES
LANES = 16 if AVX512 else 8  # AVX2, or two NEON registers
IS_SHORT_OF_LOADS = AVX512 and not NAME.startswith("znver")  # Intel's cores multiply faster than they load
DIGEST = hashlib.sha256().digest_size


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(NAME, FEATURES, opt=2, codemodel="jitdefault", jit=True)


def _module(text: str, machine: Any) -> Any:
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()  # the text is tiled and unrolled as it should be
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(0)))
    return module


def assembly(text: str) -> str:
    return (machine := _machine()).emit_assembly(_module(text, machine))


def _object(text: str) -> bytes:
    """The object code, from the cache if the digest that begins its file shows it is whole."""
    file = cache_folder(llvmlite.__version__) / f"{hashlib.sha256(text.encode()).hexdigest()[:32]}.o"
    with suppress(OSError):
        stored = file.read_bytes()
        if hashlib.sha256(stored[DIGEST:]).digest() == stored[:DIGEST]:
            return stored[DIGEST:]
    announce("compiling")
    code = (machine := _machine()).emit_object(_module(text, machine))
    with suppress(OSError):
        file.write_bytes(hashlib.sha256(code).digest() + code)
    return code


def load(text: str) -> Any:
    """Compiles the text, and returns its function `run(pointer, integer)`, which releases the GIL."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(_object(text)))
    engine.finalize_object()
    function: Any = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(
        engine.get_function_address("run")
    )
    function.engine = engine
    return function
