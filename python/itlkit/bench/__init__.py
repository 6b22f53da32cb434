"""Short benchmarks of the library, beside `itlkit.reference`: run ``python -m itlkit.bench``."""

from .harness import Case, Result, run_cases

__all__ = ["Case", "Result", "run_cases"]
