"""Waits for the reader of a pipe. What lies in a pipe's buffer is lost if its reader leaves."""

import errno
import fcntl
import os
import select
import socket
import stat
import sys
import termios

_LONGEST_PAUSE_MS = 50


def wait_until_taken(descriptor: int, name: str) -> None:
    """Return once all that was written to a pipe or a socket has been read. Raises `BrokenPipeError` if it never is."""
    hang_up = select.poll()
    hang_up.register(descriptor, 0)  # errors and hang-ups are always reported
    pause_ms, has_left = 0, False
    while _unread_bytes(descriptor):
        if has_left:
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE), name)
        has_left = bool(hang_up.poll(pause_ms))
        pause_ms = min(pause_ms + 1, _LONGEST_PAUSE_MS)
    # A socket's buffer is emptied when its reader closes it. If it held anything, the socket has an error.
    if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
        with socket.socket(fileno=os.dup(descriptor)) as connection:
            if connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE), name)


def _unread_bytes(descriptor: int) -> int:
    """0 for a file or a terminal."""
    about = os.fstat(descriptor)
    is_pipe, is_socket = stat.S_ISFIFO(about.st_mode), stat.S_ISSOCK(about.st_mode)
    if sys.platform != "linux":
        return about.st_size if is_pipe else 0  # the BSDs give a pipe's contents as its size
    if not (is_pipe or is_socket):
        return 0
    answer = fcntl.ioctl(descriptor, termios.FIONREAD if is_pipe else termios.TIOCOUTQ, bytes(4))
    return int.from_bytes(answer, sys.byteorder)
