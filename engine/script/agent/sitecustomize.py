"""Starts Stoker's agent in a Python that `stoker run` has put this folder on the path of.

Every Python in the job imports this file, however old, so it keeps to syntax that all of them have.
It leaves sys.path as it would have been, and then imports the sitecustomize that it has hidden.
"""

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
try:
    if sys.hexversion >= 0x03090000 and os.environ.get("STOKER_AGENT"):
        import stoker_agent

        stoker_agent.watch_imports()
finally:
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]
    _own = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if "sitecustomize" not in str(error):
            raise
    finally:
        sys.modules.setdefault("sitecustomize", _own)
