"""What a script holds.

walk.py       follows its variables to every object, and makes a graph of nodes
holders.py    reads and writes each kind of object
baseline.py   what it held at its first update, which tells its data and settings from its state
bookmark.py   keeps a walk valid while the script goes on
packing.py    decides what a snapshot must store
snapshot.py   a snapshot's file
matching.py   pairs the nodes of a snapshot with the objects of a new process
settings.py   chooses between a saved number or string and the new one
restore.py    writes the saved values into those objects
"""
