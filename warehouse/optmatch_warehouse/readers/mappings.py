"""Application of a column mapping: filters, column rules, and wide or list columns to rows."""

from collections.abc import Collection, Iterator

import polars as pl

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.column_names import normalize_name
from optmatch_warehouse.readers.match_log import RESULT_COLUMNS, TIME_COLUMNS
from optmatch_warehouse.readers.results import PATH_COLUMN, REASON_COLUMN, REJECTED_SCHEMA
from optmatch_warehouse.readers.tables import Table, build_table
from optmatch_warehouse.readers.text import convert_to_text, negate_results, trim_text
from optmatch_warehouse.schemas import APPEARANCE_SCHEMA, PREMATCH_PREFIX
from optmatch_warehouse.settings import ColumnRule, ColumnRules, Mapping, RowFilter


def iterate_rules(mapping: Mapping) -> Iterator[tuple[str, ColumnRule]]:
    """Yield every rule of `mapping` with the column that it computes."""
    for rules in (mapping.columns, *mapping.sides.values()):
        for target, entry in rules.items():
            for rule in entry if isinstance(entry, list) else [entry]:
                yield target, rule


def list_rule_inputs(rule: ColumnRule) -> list[str]:
    """Return the source columns that `rule` reads, as the configuration spells them."""
    return [name for name in (rule.column, *rule.columns, rule.equals_column) if name is not None]


def collect_input_names(mapping: Mapping) -> set[str]:
    """Return the normalized names of all source columns that `mapping` reads."""
    names = [name for _, rule in iterate_rules(mapping) for name in list_rule_inputs(rule)]
    names += [row_filter.column for row_filter in mapping.filters]
    if mapping.join:
        names += [*mapping.join.on, *(mapping.join.right_on or [])]
    return set(map(normalize_name, names))


def explode_records(table: Table, column: str) -> Table:
    """Return one row per element of a column of lists of records, such as a match's players."""
    name = normalize_name(column)
    if not isinstance(table.frame.schema.get(name), pl.List):
        return table
    exploded = table.frame.explode(name, empty_as_null=True)
    fields = build_table(exploded.select(name))
    headers = {other: header for other, header in table.headers.items() if other != name}
    return Table(exploded.drop(name).hstack(fields.frame), headers | fields.headers)


def apply_mapping(table: Table, mapping: Mapping) -> tuple[Table, pl.DataFrame, list[str]]:
    """Return the match log, the matches that the filters exclude, and the unused columns.

    A rule whose source column is absent is skipped; the caller decides whether that is an error.
    """
    schema = table.frame.schema
    frame = table.frame
    if REASON_COLUMN not in schema:
        frame = frame.with_columns(pl.lit(None, pl.String).alias(REASON_COLUMN))
    frame, excluded = _apply_filters(frame, mapping)
    retained_names, unused_names = _partition_other_columns(schema.names(), mapping)
    sides = [
        _build_rows(
            frame, {"side": ColumnRule(constant=side)} | mapping.columns | rules, retained_names
        )
        for side, rules in mapping.sides.items()
    ] or [_build_rows(frame, mapping.columns, retained_names)]
    rows = pl.concat(sides, how="diagonal_relaxed")
    summed_names = {target for target, rule in iterate_rules(mapping) if rule.sum_over_side}
    rows = rows.with_columns(_sum_over_side(name) for name in summed_names if name in rows)
    headers = {
        name: table.headers[name] if name in retained_names else name for name in rows.columns
    }
    unused_headers = [table.headers[name] for name in unused_names]
    return Table(rows, headers, table.delimiter), excluded, unused_headers


def _partition_other_columns(
    names: Collection[str], mapping: Mapping
) -> tuple[list[str], list[str]]:
    """Split the columns that no rule replaces into those that are kept and those that are not."""
    rules = list(iterate_rules(mapping))
    inputs = collect_input_names(mapping)
    ignored = set(map(normalize_name, mapping.ignore))
    replaced = {target for target, _ in rules} | ({"side"} if mapping.sides else set())
    # A renamed column must not also keep its own meaning, as `score` would in `kills = "score"`.
    renamed = {normalize_name(rule.column) for _, rule in rules if rule.column}
    retained_names, unused_names = [], []
    for name in names:
        if name.startswith("_"):
            continue
        if name in APPEARANCE_SCHEMA:
            is_retained = name not in renamed or name not in RESULT_COLUMNS
        else:
            # In a wide table, the other columns describe the match and not a player.
            is_other = mapping.keep_other_columns and not mapping.sides and name not in inputs
            is_retained = is_other or name.startswith(PREMATCH_PREFIX)
        if is_retained and name not in ignored | replaced:
            retained_names.append(name)
        elif name not in inputs:
            unused_names.append(name)
    return retained_names, unused_names


def _apply_filters(frame: pl.DataFrame, mapping: Mapping) -> tuple[pl.DataFrame, pl.DataFrame]:
    schema = frame.schema
    reasons = [
        pl.when(~_evaluate_filter(row_filter, schema)).then(
            pl.lit(f"excluded by the filter on {row_filter.column}")
        )
        for row_filter in mapping.filters
        if normalize_name(row_filter.column) in schema
    ]
    if not reasons:
        return frame, pl.DataFrame(schema=REJECTED_SCHEMA)
    reason = pl.coalesce(reasons)
    rule = mapping.columns.get("match_id")
    rule = rule if isinstance(rule, ColumnRule) else ColumnRule(column="match_id")
    excluded = (
        frame.select(source_path=PATH_COLUMN, match_id=_evaluate_rule(rule, schema), reason=reason)
        .drop_nulls("match_id")
        .group_by("source_path", "match_id", maintain_order=True)
        .agg(pl.col("reason").first(), is_unplayed=pl.col("reason").is_not_null().all())
        .filter("is_unplayed")
    )
    return frame.filter(reason.is_null()), excluded


def _evaluate_filter(row_filter: RowFilter, schema: pl.Schema) -> pl.Expr:
    text = _read_text(row_filter.column, schema)
    word = text.str.to_lowercase().fill_null("")
    number = text.cast(pl.Float64, strict=False)
    conditions = [~word.is_in([value.lower() for value in row_filter.exclude])]
    if row_filter.include is not None:
        conditions.append(word.is_in([value.lower() for value in row_filter.include]))
    if row_filter.minimum is not None:
        conditions.append(number >= row_filter.minimum)
    if row_filter.maximum is not None:
        conditions.append(number <= row_filter.maximum)
    return pl.all_horizontal(conditions).fill_null(value=False)


def _build_rows(frame: pl.DataFrame, rules: ColumnRules, retained_names: list[str]) -> pl.DataFrame:
    """Return one row per player, for one side or for a table that has its own side column."""
    schema = frame.schema
    values, list_names, required_names = {}, [], []
    for target, entry in rules.items():
        entries = entry if isinstance(entry, list) else [entry]
        entries = [rule for rule in entries if _has_inputs(rule, schema)]
        if not entries:
            continue
        rule = entries[0]
        if isinstance(entry, list):
            values[target] = pl.concat_list(_evaluate_rule(rule, schema) for rule in entries)
        elif target in TIME_COLUMNS and rule.column and not (rule.pattern or rule.values):
            values[target] = pl.col(normalize_name(rule.column))
        else:
            values[target] = _evaluate_rule(rule, schema)
        if isinstance(entry, list) or rule.split:
            list_names.append(target)
        if rule.reject_empty:
            required_names.append(target)
    rows = frame.select(PATH_COLUMN, REASON_COLUMN, *retained_names, **values)
    if list_names:
        rows = _explode_players(rows, list_names, required_names)
    for name in required_names:
        rows = _add_reason(rows, pl.col(name).is_null(), f"{name} is empty")
    return rows


def _explode_players(rows: pl.DataFrame, names: list[str], required: list[str]) -> pl.DataFrame:
    lengths = [pl.col(name).list.len().fill_null(0) for name in names]
    is_ragged = pl.max_horizontal(lengths) != pl.min_horizontal(lengths)
    rows = _add_reason(rows, is_ragged, f"the lists {', '.join(names)} differ in length")
    rows = rows.with_columns(pl.when(~is_ragged).then(pl.col(names)))
    rows = rows.with_row_index("_row").explode(names, empty_as_null=True)
    identity_names = [name for name in ("player_id", "hero") if name in names]
    if identity_names and not set(names) & set(required):
        # An empty slot is an absent player. A side with only empty slots is kept, to be rejected.
        is_filled = pl.any_horizontal(pl.col(identity_names).is_not_null())
        has_players = is_filled.any().over("_row")
        rows = _add_reason(rows, ~has_players, "a side's player list is empty")
        rows = rows.filter(is_filled | ~has_players)
    return rows.drop("_row")


def _add_reason(rows: pl.DataFrame, condition: pl.Expr, reason: str) -> pl.DataFrame:
    return rows.with_columns(pl.coalesce(REASON_COLUMN, pl.when(condition).then(pl.lit(reason))))


def _has_inputs(rule: ColumnRule, schema: pl.Schema) -> bool:
    return all(normalize_name(name) in schema for name in list_rule_inputs(rule))


def _read_text(header: str, schema: pl.Schema) -> pl.Expr:
    name = normalize_name(header)
    if schema[name].is_nested():
        raise OptMatchError(f"column {header} holds lists; set split or explode in the mapping")
    return convert_to_text(name, schema[name])


def _evaluate_rule(rule: ColumnRule, schema: pl.Schema) -> pl.Expr:
    """Return the rule's value as text, or as a list of text if it has `split`."""
    name = normalize_name(rule.column or "")
    if rule.split and isinstance(schema.get(name), pl.List | pl.Array):
        elements = pl.col(name).cast(pl.List(pl.String))
        return elements.list.eval(_transform_value(trim_text(pl.element()), rule, schema))
    if rule.constant is not None:
        text = pl.lit(rule.constant)
    elif rule.column is not None:
        text = _read_text(rule.column, schema)
    else:
        parts = [_read_text(name, schema) for name in rule.columns]
        text = pl.concat_str(parts, separator=rule.separator)
    if not rule.split:
        return _transform_value(text, rule, schema)
    # A list that a program printed, such as ['a', 'b'], has brackets and quotes.
    is_literal = text.str.contains(r"^(\[.*\]|\{.*\})$")
    unquoted = text.str.strip_chars("[]{}").str.replace_all(r"""^['"]|['"]$""", "")
    unquoted = unquoted.str.replace_all(r"""['"]?,\s*['"]?""", ",")
    elements = pl.when(is_literal).then(unquoted.str.split(","))
    delimited = text.str.replace_many(dict.fromkeys(rule.split, "\0")).str.split("\0")
    elements = elements.otherwise(delimited)
    return elements.list.eval(_transform_value(trim_text(pl.element()), rule, schema))


def _transform_value(text: pl.Expr, rule: ColumnRule, schema: pl.Schema) -> pl.Expr:
    if rule.pattern:
        text = text.str.extract(rule.pattern)
    if rule.equals is not None:
        text = (text.str.to_lowercase() == rule.equals.lower()).cast(pl.String)
    if rule.equals_column is not None:
        other = _read_text(rule.equals_column, schema)
        text = (text.str.to_lowercase() == other.str.to_lowercase()).cast(pl.String)
    if rule.values:
        values = {key.lower(): value for key, value in rule.values.items()}
        text = trim_text(text.str.to_lowercase().replace_strict(values, default=text))
    return negate_results(text) if rule.negate else text


def _sum_over_side(name: str) -> pl.Expr:
    number = pl.col(name).cast(pl.Float64, strict=False)
    # An exact duplicate of a row is dropped later, so it must not count twice.
    counted = number.filter(pl.struct(pl.all()).is_first_distinct())
    total = pl.when(number.is_not_null().any()).then(counted.sum())
    return total.over(PATH_COLUMN, "match_id", "side").alias(name)
