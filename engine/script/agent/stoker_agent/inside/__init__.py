"""Looking inside the script. docs/inside.md says what is shown, and how.

passes.py   holds on to the latest training pass, and keeps the one behind a spike
batch.py    describes such a pass for the host; pictures.py and words.py turn its tensors into images and text
origin.py   the module and the line that first made a non-finite value
prompt.py   runs the user's Python in the script's own frame
memory.py   what holds the memory, for the finding `out-of-memory`
growth.py   the variable that grows, for the finding `memory-growing`
"""
