"""The five data sets of the Z-EDM paper."""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_breast_cancer

Data = tuple[NDArray[np.float64], NDArray[np.intp]]

NAMES = ("wdbc", "ctg", "olive", "sonar", "new_thyroid")
FOLDER_HELP = (
    f"a folder that holds {', '.join(f'{name}.csv' for name in NAMES[1:])} (or has them in "
    "classification/), each with a header and the label last; without it, WDBC alone is used"
)


def load_all(folder: Path | None, parser: argparse.ArgumentParser) -> dict[str, Data]:
    """Return each data set's inputs and class numbers. WDBC comes with scikit-learn."""
    data = {"wdbc": load_breast_cancer(return_X_y=True)}
    if folder is None:
        return data
    if (folder / "classification").is_dir():
        folder /= "classification"
    for name in NAMES[1:]:
        path = folder / f"{name}.csv"
        if not path.is_file():
            parser.error(f"{path} does not exist")
        cells = np.loadtxt(path, delimiter=",", skiprows=1, dtype=str)
        data[name] = cells[:, :-1].astype(float), np.unique(cells[:, -1], return_inverse=True)[1]
    return data
