"""TorchInductor, the back end of torch.compile: its C++ builds, its compiled graphs, and its tuning results."""

TITLE = "TorchInductor"
