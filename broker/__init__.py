"""The broker: a pure scheduler, and the thin loop that does its I/O."""

import spillgate.aliases  # noqa: F401
