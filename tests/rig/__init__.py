"""Real parts for tests: Redis servers, worker processes, and a web on loopback."""
