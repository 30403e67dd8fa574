"""The files that a script writes. A resume must neither destroy nor duplicate them.

journal.py   in any run: lists the files that the script writes, and the settings files that it reads
logs.py      the sizes of its logs at a checkpoint, and cutting them back to those sizes
undo.py      in a run-up: keeps what is overwritten, so that the host can put it back
outputs.py   in a restarted script: lets it make its folders again, as if they were not there
"""
