"""Measured figures as a reader should see them."""


def rounded(value: object, digits: int) -> str:
    """A float to `digits` significant digits, or to the nearest whole number if that takes more. None is blank."""
    if not isinstance(value, float):
        return "" if value is None else str(value)
    return (
        f"{value:,.0f}" if abs(value) >= 10**digits - 0.5 or value.is_integer() else f"{value:#.{digits}g}".rstrip(".")
    )
