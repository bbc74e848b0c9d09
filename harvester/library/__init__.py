"""The public functions, their asyncio twins, and the client of a running fleet."""
