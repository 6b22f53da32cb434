"""Trains one small network under four losses, on targets of which a quarter are gross errors."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import torch
from torch import nn

import itlkit as itl

LOSSES = {
    "MSELoss": nn.MSELoss,
    "HuberLoss": lambda: nn.HuberLoss(delta=0.2),  # Twice the noise: it has to be told the scale.
    "ZEDMLoss": itl.torch.ZEDMLoss,
    "ErrorEntropyLoss": itl.torch.ErrorEntropyLoss,
}


def curve(x):
    return torch.sin(2 * x) + 0.3 * x


def noisy_sample(rows=600):
    torch.manual_seed(0)
    x = 6 * torch.rand(rows, 1) - 3
    gross = (torch.rand(rows, 1) < 0.25) * (1 + 5 * torch.rand(rows, 1))
    return x, curve(x) + 0.1 * torch.randn(rows, 1) + gross


def train(loss, x, y, seed, steps=1000):
    torch.manual_seed(seed)
    network = nn.Sequential(nn.Linear(1, 24), nn.Tanh(), nn.Linear(24, 1))
    optimiser = torch.optim.Adam(network.parameters(), lr=0.05, betas=(0.9, 0.99))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        optimiser.zero_grad()
        loss(network(x), y).backward()
        optimiser.step()
        schedule.step()
    network.requires_grad_(False)
    if isinstance(loss, itl.torch.ErrorEntropyLoss):
        # Entropy cannot see a constant offset. The errors' mode tells it.
        errors = y - network(x)
        densities = itl.kernel_sum(errors, bandwidth=loss.running_bandwidth.item())
        network[-1].bias += errors[densities.argmax()]
    return network


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, default=Path("robust_network.png"))
    parser.add_argument("--seed", type=int, default=1, help="of the network's first weights")
    options = parser.parse_args(argv)
    x, y = noisy_sample()
    grid = torch.linspace(-3, 3, 300)[:, None]
    figure, panels = plt.subplots(1, 4, figsize=(13, 4), sharey=True, layout="constrained")
    for axes, (name, make) in zip(panels, LOSSES.items(), strict=True):
        fitted = train(make(), x, y, options.seed)(grid)
        distance = (fitted - curve(grid)).square().mean().sqrt().item()
        print(f"{name}: {distance:.3f} from the true curve (root mean square)")
        axes.plot(x, y, ".", color="0.7", markersize=3, label="targets")
        axes.plot(grid, fitted, color="C3", linewidth=2, label="network")
        axes.plot(grid, curve(grid), "k--", linewidth=1, label="true curve")
        axes.set(title=f"{name}: error {distance:.3f}", xlabel="x")
    panels[0].set_ylabel("y")
    panels[0].legend(loc="upper left")
    figure.savefig(options.plot, dpi=120)
    plt.close(figure)
    print(f"Saved {options.plot}")


if __name__ == "__main__":
    main()
