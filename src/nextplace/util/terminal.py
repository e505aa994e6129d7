"""Text for a terminal."""


def printable(text: object) -> str:
    """The text with control characters spelled out, so that it cannot move the cursor or retitle a window."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
