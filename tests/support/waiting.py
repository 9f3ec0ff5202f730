from gitopsd.sandbox.waiting import wait_for


def eventually(probe, what="a condition", timeout=60):
    """The first true value of `probe`. An AssertionError in it means "not yet".

    A probe made of assertions must end by returning something true.
    """
    last = None

    def attempt():
        nonlocal last
        try:
            last = probe()
        except AssertionError as error:
            last = error
            return None
        return last

    try:
        return wait_for(attempt, what, timeout)
    except TimeoutError as error:
        raise AssertionError(f"{error}; the last answer was {last!r}") from None
