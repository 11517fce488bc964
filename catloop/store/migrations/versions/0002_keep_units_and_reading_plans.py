"""Keep units and uncertainties beside values, and the reading plan of each ingest."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("measurement", sa.Column("uncertainty", sa.Double(), nullable=True))
    op.add_column("ingest", sa.Column("reading_plan", sa.JSON(), nullable=True))
