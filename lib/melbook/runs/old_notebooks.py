"""The migration of the program that a stopped run holds."""


def upgraded(code: str, version: int) -> str:
    """One cell of a notebook from a run folder of `version`, as it must be written now to do the same."""
    return code.replace("load_listener", "load_recogniser")
