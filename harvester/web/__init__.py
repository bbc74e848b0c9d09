"""HTTP, one request at a time, within a deadline and a byte cap, to public addresses only.

`transport` is the way in. It has `routes` choose addresses that the `guard` allows, and describes the request as an
`attempt`. `fetch` sends that through the `adapter`, or through a caller's `session`, and reads the body. The adapter
keeps each `connection` open, `answer` reads a response, and the `watchdog` cuts a download at its deadline.
A process that has an `identity` signs each request.
"""
