"""Where jobs run: on this machine, on Slurm, or in folders that a person carries."""
