"""Where a script is: its frames, the loops that they are in, and how to bring a new process to the same place."""
