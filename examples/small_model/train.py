"""Fit a classifier to data/train.csv, and write its probabilities for data/SPLIT.csv."""

import csv
import math
import os
import random
import sys
from pathlib import Path

EPOCHS, LEARNING_RATE = 5, 0.1


def read(name: str) -> list[list[float]]:
    with open(f"data/{name}.csv") as file:
        return [[float(cell) for cell in row] for row in list(csv.reader(file))[1:]]


def predict(weights: list[float], x: float, y: float) -> float:
    return 1 / (1 + math.exp(-(weights[0] + weights[1] * x + weights[2] * y)))


def fit(rows: list[list[float]]) -> list[float]:
    weights = [0.0, 0.0, 0.0]
    for _ in range(EPOCHS):
        random.shuffle(rows)
        for x, y, label in rows:
            error = predict(weights, x, y) - label
            for index, feature in enumerate((1, x, y)):
                weights[index] -= LEARNING_RATE * error * feature
    return weights


if __name__ == "__main__":
    random.seed(os.environ.get("REGRAFT_SEED"))
    weights = fit(read("train"))
    lines = [f"{predict(weights, x, y)}\n" for x, y in read(sys.argv[1])]
    Path("predictions.txt").write_text("".join(lines))
