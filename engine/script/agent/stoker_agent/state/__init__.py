"""What a checkpoint holds, and the subscribers that decide when to offer one to the host."""
