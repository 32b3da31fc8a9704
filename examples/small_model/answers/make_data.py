"""Write the example's data: points on two noisy spirals. Run it from the example's folder."""

import math
import random
from pathlib import Path

rng = random.Random(0)
for split, size in (("train", 300), ("val", 200), ("test", 200)):
    labels, points = [rng.randrange(2) for _ in range(size)], []
    for label in labels:
        radius = math.sqrt(rng.random())
        angle = 2 * math.pi * radius + math.pi * label
        x, y = (radius * wave(angle) + rng.gauss(0, 0.12) for wave in (math.cos, math.sin))
        points.append(f"{x:.3f},{y:.3f}")
    if split == "train":
        lines = ["x,y,label", *(f"{p},{label}" for p, label in zip(points, labels, strict=True))]
    else:
        lines = ["x,y", *points]
        Path(f"answers/{split}.txt").write_text("".join(map(str, labels)) + "\n")
    Path(f"data/{split}.csv").write_text("\n".join(lines) + "\n")
