"""Keep units and uncertainties beside values, reading plans, and a code for each series of IDs."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

settings = sa.table(
    "settings",
    sa.column("id"),
    sa.column("content", sa.JSON()),
    sa.column("terms", sa.JSON()),
)


def upgrade() -> None:
    _add_columns()
    _keep_the_old_code()
    _find_the_settings_in_force()
    for number, content in (
        op.get_bind().execute(sa.select(settings.c.id, settings.c.content)).all()
    ):
        _fill_in_units(number, _terms_of(content))


def _add_columns() -> None:
    op.add_column("settings", sa.Column("terms", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("ingest", sa.Column("reading_plan", sa.JSON(), nullable=True))
    op.add_column("measurement", sa.Column("uncertainty", sa.Double(), nullable=True))
    for table, name in (
        ("batch", "code"),
        ("measurement", "unit"),
        ("prediction", "unit"),
        ("sample", "planned_units"),
        ("sample", "actual_units"),
    ):
        op.add_column(table, sa.Column(name, sa.String(), nullable=False, server_default=""))
    for table, name in (
        ("measurement", "settings_id"),
        ("prediction", "settings_id"),
        ("sample", "planned_settings_id"),
        ("sample", "actual_settings_id"),
    ):
        op.add_column(table, sa.Column(name, sa.Integer(), nullable=False, server_default="0"))
    op.create_table(
        "series",
        sa.Column("first_sample_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("code", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("first_sample_id", name=op.f("pk_series")),
    )


def _keep_the_old_code() -> None:
    op.execute("UPDATE batch SET code = (SELECT code FROM identity)")
    op.execute(
        "INSERT INTO series SELECT 1, code FROM identity WHERE EXISTS (SELECT 1 FROM sample)"
    )


def _find_the_settings_in_force() -> None:
    """Settings were recorded before each write, so those in force are the last before it."""
    oldest = "(SELECT MIN(id) FROM settings)"
    op.execute(
        "UPDATE measurement SET settings_id = COALESCE("
        f"(SELECT MAX(id) FROM settings WHERE settings.at <= measurement.at), {oldest})"
    )
    # An earlier result has only its measurements' times. If it failed it has none, and goes by
    # the next sample that has.
    op.execute(
        "UPDATE sample SET planned_settings_id = COALESCE(settings_id, "
        "(SELECT measurement.settings_id FROM measurement WHERE sample_id >= sample.id "
        f"ORDER BY sample_id, measurement.id LIMIT 1), {oldest})"
    )
    op.execute("UPDATE sample SET actual_settings_id = planned_settings_id")
    op.execute(
        "UPDATE prediction SET settings_id = "
        "(SELECT planned_settings_id FROM sample WHERE sample.id = prediction.sample_id)"
    )


def _terms_of(content: dict[str, Any]) -> dict[str, Any]:
    """Read settings as release 0.1.0 recorded them: without defaults, and conditions as lists."""
    space = content["space"]
    default_basis = {"combinations": "mmol/g", "table": ""}.get(space["kind"], "mole fraction")
    return {
        "objectives": {
            name: {"unit": objective.get("unit", "")}
            for name, objective in content["objectives"].items()
        },
        "conditions": {
            name: {"is_number": not isinstance(values[0], str)}
            for name, values in space.get("conditions", {}).items()
        },
        "kind": space["kind"],
        "basis": space.get("basis") or default_basis,
        "slot_amount": space.get("amount", 1.0) if space["kind"] == "combinations" else None,
    }


def _fill_in_units(number: int, terms: dict[str, Any]) -> None:
    run = op.get_bind().execute
    run(sa.update(settings).where(settings.c.id == number).values(terms=terms))
    run(
        sa.text(
            "UPDATE sample SET planned_units = :units, actual_units = :units "
            "WHERE planned_settings_id = :number"
        ),
        {"units": json.dumps({"basis": terms["basis"], "conditions": {}}), "number": number},
    )
    for name, objective in terms["objectives"].items():
        for table, column in (("measurement", "property"), ("prediction", "objective")):
            run(
                sa.text(
                    f"UPDATE {table} SET unit = :unit "
                    f"WHERE settings_id = :number AND {column} = :name"
                ),
                {"unit": objective["unit"], "number": number, "name": name},
            )
