"""Numbers as reports and messages write them."""


def counted(count: float, singular: str, plural: str = "") -> str:
    """Write `1 step` or `2 steps`. Give the `plural` if it is not the singular with an s."""
    number = f"{count:g}" if isinstance(count, float) else str(count)
    return f"{number} {singular if number == '1' else plural or f'{singular}s'}"


def duration(seconds: float) -> str:
    """Write a length of time in a unit in which it does not round to nothing."""
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.2f} s"
