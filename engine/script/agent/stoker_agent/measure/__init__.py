"""The subscribers that measure each update: its loss, its gradient norm, and samples of its layers."""
