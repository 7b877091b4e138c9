"""Runs `python -m experiments.gpu_check`."""

from experiments.gpu_check.command import main

main()
