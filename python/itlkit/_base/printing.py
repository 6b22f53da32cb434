"""How results print as tables."""


def aligned(*columns: list[str]) -> list[str]:
    """Return the lines of a table, with its first column to the left and the rest to the right."""
    first, *widths = (max(map(len, column)) for column in columns)
    return [
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)])
        for name, *cells in zip(*columns, strict=True)
    ]


def spelled_pvalue(pvalue: float) -> str:
    """Give two digits, but none that are far beyond any approximation's reach."""
    return "<1e-16" if pvalue < 1e-16 else f"{pvalue:.2g}"
