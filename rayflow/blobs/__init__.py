"""The files that hold large values: where they last, and the copies of them on a node."""
