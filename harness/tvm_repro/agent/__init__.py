"""Runs inside the sandbox, on the standard library alone, and imports nothing else of the harness."""

TVM_PACKAGES = ("tvm", "tvm_ffi", "tvm_ffi_orcjit", "tvm_tirx")
"""The top-level modules whose code is TVM's own."""

STAND_IN_TARGET = "llvm"
"""What runs in a GPU's place."""
