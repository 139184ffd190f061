import time


def wait_for(condition, seconds=30):
    """Returns the condition's value once it is true, and fails if it never is."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value
