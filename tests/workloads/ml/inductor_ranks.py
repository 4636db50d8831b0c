"""Checks torch.compile against eager mode, forward and backward. Run it alone, or under torchrun.

Under torchrun the graph holds an all-reduce. With the argument `meet`, the ranks also meet while they compile.
To count the real C++ builds, set CXX to workloads/conformance/bin/g++. It prints its graph-cache hits.
"""

import datetime
import os
import sys

import torch
import torch.distributed as dist
from torch._dynamo.utils import counters
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.distributed import _functional_collectives as collectives


class Meet(CustomGraphPass):
    def __call__(self, graph):
        with unset_fake_temporarily():
            dist.monitored_barrier()

    def uuid(self):
        return "meet"


def loss(x):
    y = torch.tanh(3 * x + 1)
    if dist.is_initialized():
        y = y * collectives.all_reduce(y.detach(), "sum", dist.group.WORLD)
    return (y * y).sum()


def value_and_gradient(function):
    x = (torch.linspace(-1, 1, 256) + int(os.environ.get("RANK", 0))).requires_grad_()
    value = function(x)
    value.backward()
    return value, x.grad


if "RANK" in os.environ:
    dist.init_process_group("gloo", timeout=datetime.timedelta(minutes=5))
if sys.argv[1:] == ["meet"]:
    torch._inductor.config.post_grad_custom_post_pass = Meet()

torch.testing.assert_close(value_and_gradient(torch.compile(loss)), value_and_gradient(loss))
print("graph hits:", counters["inductor"]["fxgraph_cache_hit"])
if dist.is_initialized():
    dist.destroy_process_group()
