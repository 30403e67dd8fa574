"""The connection to the host, steering, and the events that the other packages subscribe to."""
