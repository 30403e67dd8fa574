"""Support for training frameworks and metric loggers."""
