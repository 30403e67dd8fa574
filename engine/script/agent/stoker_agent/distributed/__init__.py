"""Training that is sharded, or spread over several machines.

shards.py       what a rank has of a sharded model or optimizer
shard_files.py  saving and loading those parts
exchange.py     passing small values between ranks or workers
joining.py      how ranks on other machines learn where the host is
tunnel.py       their connection to it
"""
