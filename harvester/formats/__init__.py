"""Bytes to entries. Nothing here touches the network or Redis."""
