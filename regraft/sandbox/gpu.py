"""What a sandbox on this machine needs in order to use its NVIDIA devices."""

import os
from pathlib import Path

from regraft.sandbox.base import Unavailable

DEVICES = Path("/dev")
DRIVER = Path("/usr/local/nvidia")  # where a container is given the driver's files


def devices() -> list[Path]:
    """Raises Unavailable if there are none."""
    if not (DEVICES / "nvidiactl").exists():
        raise Unavailable(
            "regraft.yaml has `gpu: true`, and this machine has no NVIDIA device. Check that "
            "`nvidia-smi` works, or use --ray with nodes that have one, or drop that key."
        )
    return sorted(path for path in DEVICES.glob("nvidia*") if not path.is_dir())


def with_variables(variables: dict[str, str]) -> dict[str, str]:
    """Add the user's choice of devices, and the paths of CUDA's and the driver's files."""
    added = {"PATH": f"{variables['PATH']}:/usr/local/cuda/bin:{DRIVER}/bin"}
    if DRIVER.is_dir():
        added["LD_LIBRARY_PATH"] = f"{DRIVER}/lib64:{DRIVER}/lib"
    if chosen := os.environ.get("CUDA_VISIBLE_DEVICES"):
        added["CUDA_VISIBLE_DEVICES"] = chosen
    return variables | added
