"""The ways to run a program: Python, NumPy, LLVM and C. `base.py` has their interface."""
