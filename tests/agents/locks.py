"""Tell whether a process lives by the lock that it holds: a zombie would still answer a signal."""


def is_free(path):
    import fcntl  # Windows has none, and skips the tests that come here.

    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True
