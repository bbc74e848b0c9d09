"""What operators and consumers do with a fleet: add, remove, pause, look up, and read events."""
