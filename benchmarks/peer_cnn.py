"""The packet CNNs in PyTorch. Runs in the peers' environment; prints training images/s."""

import sys
import time

import numpy as np
import torch
from torch import nn

SIDE, FILTERS, HIDDEN = 54, 48, 48


class Cnn(nn.Module):
    def __init__(self, kind, classes):
        super().__init__()
        self.kind = kind
        if kind == "1d":
            layers = [nn.Conv1d(inputs, FILTERS, 3, padding=1) for inputs in (SIDE, FILTERS)]
        else:
            layers = [nn.Conv2d(*sizes, 3, (1, 3), (1, 0)) for sizes in ((1, 8), (8, 16))]
        self.convolutions = nn.ModuleList(layers)
        pooled = 2 * (FILTERS if kind == "1d" else 16 * 6)
        self.head = nn.Sequential(nn.Linear(pooled, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, classes))

    def forward(self, images, is_row):
        if self.kind == "1d":
            x, mask = images.transpose(1, 2), is_row[:, None]
        else:
            x, mask = images[:, None], is_row[:, None, :, None]
        for convolution in self.convolutions:
            x = convolution(x).relu() * mask
        return self.head(torch.cat([x.amax(dim=2).flatten(1), x.mean(dim=2).flatten(1)], dim=1))


def images_per_second(kind, batches, labels, is_row):
    network = Cnn(kind, int(labels.max()) + 1)
    adam = torch.optim.Adam(network.parameters(), fused=True)
    for _ in range(2):  # the first pass warms up
        began = time.perf_counter()
        for images, truth, rows in zip(batches, labels, is_row, strict=True):
            adam.zero_grad()
            nn.functional.cross_entropy(network(images, rows), truth).backward()
            adam.step()
    return labels.numel() / (time.perf_counter() - began)


if __name__ == "__main__":
    data = {name: torch.from_numpy(array) for name, array in np.load(sys.argv[2]).items()}
    given = data["images"] / 255, data["labels"].long(), data["is_row"].float()
    rates = []
    for threads in range(1, int(sys.argv[3]) + 1):
        torch.set_num_threads(threads)
        rates.append(images_per_second(sys.argv[1], *given))
    print(max(rates))
