"""Every Redis key and script. A site's data lives on the store server, and what sites share on the queue server."""
