"""Times the train_cnn case on two one-thread ranks of DistributedDataParallel: `ddp.py GLOBAL_BATCH...`.

It prints the median microseconds a step for each batch, measured as in ../ranks.cpp.
"""

import os
import statistics
import sys
import tempfile
import time

import torch
from peers import Call, pytorch
from torch import distributed, multiprocessing, nn
from workloads import CASES

RANKS = 2
BLOCKS = 7
STEPS_A_BLOCK = 5


def median_us(step: Call) -> float:
    def block() -> float:
        start = time.perf_counter()
        for _ in range(STEPS_A_BLOCK):
            step()
        return (time.perf_counter() - start) / STEPS_A_BLOCK * 1e6

    block()
    block()
    return statistics.median(block() for _ in range(BLOCKS))


def run_rank(rank: int, folder: str, batches: list[int]) -> None:
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{folder}/meeting", world_size=RANKS, rank=rank)
    case = CASES["train_cnn_b64"]
    for batch in batches:
        model = case.model().to(memory_format=torch.channels_last)
        shared = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
        microseconds = median_us(pytorch(case, shared, torch.randn(batch // RANKS, *case.shape[1:])))
        if rank == 0:
            print(f"{microseconds:.0f}", flush=True)
    distributed.destroy_process_group()


def main() -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.optim.Adam([torch.zeros(1)])  # its slow imports, once for both ranks
    with tempfile.TemporaryDirectory() as folder:
        batches = [int(word) for word in sys.argv[1:]]
        multiprocessing.start_processes(run_rank, (folder, batches), RANKS, start_method="fork")


if __name__ == "__main__":
    main()
