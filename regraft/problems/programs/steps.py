"""Use a flat function."""

import json
from pathlib import Path

Path("solution.json").write_text(json.dumps([10**12 // 2] * 100))
