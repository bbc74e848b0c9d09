"""What to fetch next and what counts. Each step returns its outcome; a `Driver` keeps it. No Redis is known here."""
