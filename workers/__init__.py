"""The RQ side: job functions, the threaded worker, and its supervisor."""
