"""What this installation is running on."""

from .. import _native
from .public import public

__version__ = "0.3.0.dev0"


@public()
def show_config() -> None:
    """Print the version, the instruction set in use, the OpenMP version and the thread count.

    Set the environment variable ``ITLKIT_ISA`` to one of the available instruction sets, before
    the import, to force it.
    """
    core = _native.core
    print(f"itlkit: {__version__}")
    print(f"instruction set: {core.instruction_set}")
    print(f"available: {', '.join(_native.available_sets)}")
    print(f"OpenMP: {core.openmp_version or 'not built in'}")
    print(f"threads: {core.default_threads()}")
