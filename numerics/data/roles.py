"""Which column of a table has the classes, and which have features."""

from numerics.data import cells, identifiers
from numerics.data.table import Table
from numerics.errors import InputError, warn


def named_as_classes(table: Table) -> list[int]:
    return [
        i for i, name in enumerate(table.names or ()) if cells.folded(name) in cells.LABEL_NAMES
    ]


def roles(table: Table, label: str | int | None, ignored: set[int]) -> tuple[list[int], int]:
    """The columns of features, and the column of classes."""
    columns = [column for column in range(table.width) if column not in ignored]
    indexes = [column for column in identifiers.index_columns(table) if column in columns]
    named = [c for c in identifiers.named_identifiers(table) if c in columns and c not in indexes]
    aside = {*indexes, *named}
    target = guess_label(table, columns, aside) if label is None else table.position(label)
    identifiers.warn_of_left_out(table, {*indexes} - {target}, {*named} - {target})
    return [column for column in columns if column != target and column not in aside], target


def guess_label(table: Table, columns: list[int], aside: set[int]) -> int:
    """The column that the file declares, or that is named so, or the only one that could be it."""
    sample, named = table.sample, [c for c in named_as_classes(table) if c in columns]
    if (own := table.declared) in columns and not (named and identifiers.has_fractions(table, own)):
        for other in map(table.column_name, {*named} - {own}):
            warn(f"{other} is a feature: the file's classes are in {table.column_name(own)}")
        return own
    filled = [column for column in columns if sample[column]]
    repeating = {c for c in filled if 2 * len({*sample[c]}) <= len(sample[c])}
    # Words that never repeat are the names of samples.
    words = [c for c in filled if c not in aside and not any(map(cells.is_number, sample[c]))]
    words = [c for c in words if not len({*sample[c]}) == len(sample[c]) >= identifiers.FEWEST_ROWS]
    whole = [c for c in filled if c not in aside and all(map(cells.is_whole, sample[c]))]
    # An index or an identifier counts only if its values repeat as classes do.
    grouping = [c for c in filled if c in aside and c in repeating]
    if words == filled[-1:]:  # the usual place, so only a yes or no is a rival
        whole = [c for c in whole if c in repeating and len({*sample[c]}) == 2]
    elif words:
        whole = [c for c in whole if c in repeating or len(sample[c]) < identifiers.FEWEST_ROWS]
    rivals = [c for c in grouping if not any(map(cells.is_number, sample[c]))] if not words else []
    found = named or sorted(words + whole + rivals) or grouping
    if len(found) == 1:
        return found[0]
    listed = [table.column_name(c) for c in (found if len(found) < 7 else found[:3] + found[-3:])]
    choices = f", such as {' or '.join(listed)}" if found else ""
    raise InputError(
        f"it is not clear which column holds the classes{choices}: say so with `label`"
    )
