"""HTTP, one request at a time, within a deadline and a byte cap, to public addresses only."""
