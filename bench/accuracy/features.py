"""Trains 128 features of digits to depend on their labels, and scores three probes."""

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import itlkit as itl

SEEDS, STEPS, BATCH = 3, 300, 128


def hsic(features, labels):
    """Gaussian kernels at the median distance, against equality of the labels."""
    squares = torch.cdist(features, features) ** 2
    kernel, centred = torch.exp(-squares / (2 * squares.median())), labels - labels.mean(0)
    return (kernel * (centred @ centred.T)).mean()


OBJECTIVES = {
    "untrained": lambda features, labels: 0 * features.sum(),
    "HSIC": hsic,
    "quadratic mutual information": itl.torch.quadratic_mutual_information,
    "its Euclidean form": lambda *sides: itl.torch.quadratic_mutual_information(
        *sides, form="euclidean"
    ),
}


def accuracies(objective, seed):
    X, y = load_digits(return_X_y=True)
    seen, held, labels, truth = train_test_split(torch.tensor(X / 16).float(), y, random_state=seed)
    torch.manual_seed(seed)
    network = torch.nn.Sequential(
        torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 128)
    )
    optimiser, one_hot = torch.optim.Adam(network.parameters()), torch.eye(10)[labels]
    for _ in range(STEPS):
        batch = torch.randperm(len(seen))[:BATCH]
        optimiser.zero_grad()
        (-objective(network(seen[batch]), one_hot[batch])).backward()
        optimiser.step()
    seen, held = (network(rows).detach().numpy() for rows in (seen, held))
    linear = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
    probes = linear, KNeighborsClassifier(), NearestCentroid()
    return [100 * probe.fit(seen, labels).score(held, truth) for probe in probes]


def main():
    print(f"{'objective':<32}{'linear':>10}{'neighbours':>12}{'centroids':>11}")
    for name, objective in OBJECTIVES.items():
        linear, near, centre = np.mean([accuracies(objective, seed) for seed in range(SEEDS)], 0)
        print(f"{name:<32}{linear:10.1f}{near:12.1f}{centre:11.1f}", flush=True)


if __name__ == "__main__":
    main()
