"""Where the script's time goes. docs/inside.md explains the method.

clock.py    a stopwatch that is always in one phase, such as data or backward
phases.py   moves the clock from phase to phase, and reports to the host
gaps.py     shares out the time between those phases, by sampling for a moment
sampler.py  a thread that samples the stack
profile.py  the user's lines by time, for the host; it runs in any process, even one without PyTorch
"""
