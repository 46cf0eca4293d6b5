"""PyTorch's LSTM, one width at a time. Runs in the peers' environment; prints seconds a step."""

import itertools
import json
import sys
import time

import numpy as np
import torch

BATCH, WARM_UP, STEPS = 128, 20, 150


def seconds_a_step(features, labels, width, threads, one_dnn):
    torch.set_num_threads(threads)
    torch.backends.mkldnn.enabled = one_dnn
    cell = torch.nn.LSTM(features.shape[1], width)
    head = torch.nn.Linear(width, int(labels.max()) + 1)
    optimizer = torch.optim.RMSprop([*cell.parameters(), *head.parameters()], lr=0.05, alpha=0.9)
    drawn = torch.randint(len(labels), (WARM_UP + STEPS, BATCH))
    for step, (x, y) in enumerate(zip(features[drawn], labels[drawn], strict=True)):
        if step == WARM_UP:
            began = time.perf_counter()
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(head(cell(x[None])[0][0]), y).backward()
        optimizer.step()
    return (time.perf_counter() - began) / STEPS


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    data = np.load(sys.argv[1])
    rows = torch.from_numpy(data["features"]), torch.from_numpy(data["labels"]).long()
    ways = list(itertools.product({1, torch.get_num_threads()}, (True, False)))
    fastest = [min(seconds_a_step(*rows, int(w), *way) for way in ways) for w in sys.argv[2:]]
    print(json.dumps(fastest))
