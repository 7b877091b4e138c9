"""`make gpu-check`: compares training on this machine's GPU with the CPU, and times it."""
