"""Mark predictions.txt against answers/SPLIT.txt. It reads numbers, and runs none of the model."""

import math
import sys
from pathlib import Path
from statistics import fmean

labels = Path(f"answers/{sys.argv[1]}.txt").read_text().strip()
predictions = [float(line) for line in Path("predictions.txt").read_text().split()]
if len(predictions) != len(labels) or not all(0 <= p <= 1 for p in predictions):
    sys.exit(f"predictions.txt must have {len(labels)} probabilities, one on each line.")

of_the_truth = [p if label == "1" else 1 - p for p, label in zip(predictions, labels, strict=True)]
print(f"accuracy: {fmean(p > 0.5 for p in of_the_truth):.4f}")
print(f"log_loss: {fmean(-math.log(max(p, 1e-9)) for p in of_the_truth):.6f}")
