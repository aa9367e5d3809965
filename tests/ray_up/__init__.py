"""Runs `ray up` on the own-machines configuration. It takes minutes, and root: `python -m tests.ray_up`."""
