"""Trains a small compiled network for three steps. Prints the losses, and the vector unit that Inductor chose."""

import torch
from torch import nn
from torch._inductor.cpu_vec_isa import pick_vec_isa

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.LayerNorm(64), nn.Linear(64, 8), nn.LogSoftmax(1))
compiled, optimizer = torch.compile(model), torch.optim.SGD(model.parameters(), lr=0.1)
inputs, labels = torch.rand(16, 32), torch.randint(8, (16,))
for _ in range(3):
    optimizer.zero_grad()
    loss = nn.functional.nll_loss(compiled(inputs), labels)
    loss.backward()
    optimizer.step()
    print(loss.item())
print(pick_vec_isa())
