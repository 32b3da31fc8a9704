"""What a sandbox on this machine needs in order to use its NVIDIA devices."""

import os
from pathlib import Path

from regraft.sandbox.base import Unavailable

DEVICES = Path("/dev")
DRIVER = Path("/usr/local/nvidia")  # where a container is given the driver's files
# The loader is told of the driver by LD_LIBRARY_PATH in a container, on WSL 2 and on Colab.
LIBRARIES = [DRIVER / "lib64", DRIVER / "lib", Path("/usr/lib/wsl/lib"), Path("/usr/lib64-nvidia")]


def devices() -> list[Path]:
    """Raises Unavailable if there are none. WSL 2 has one device for all its GPUs."""
    if not (DEVICES / "nvidiactl").exists() and not (DEVICES / "dxg").exists():
        raise Unavailable(
            "This run asks for a GPU, and this machine has no NVIDIA device. Check that "
            "`nvidia-smi` works, or use --ray with nodes that have one, or drop `gpu`."
        )
    return sorted(p for p in (*DEVICES.glob("nvidia*"), *DEVICES.glob("dxg")) if not p.is_dir())


def chosen() -> list[str] | None:
    """Return the devices that the user has picked, or None for all of them."""
    written = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [each.strip() for each in written.split(",")] if written else None


def with_variables(variables: dict[str, str]) -> dict[str, str]:
    """Add the user's choice of devices, and the paths of CUDA's and the driver's files."""
    libraries = [str(folder) for folder in LIBRARIES if folder.is_dir()]
    added = {"PATH": f"{variables['PATH']}:/usr/local/cuda/bin:{DRIVER}/bin:/usr/lib/wsl/lib"}
    if libraries:
        added["LD_LIBRARY_PATH"] = ":".join(libraries)
    passed_on = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")
    return (
        variables | added | {name: os.environ[name] for name in passed_on if os.environ.get(name)}
    )
