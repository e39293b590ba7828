"""Engine processes: the loop that serves the broker, and a sub-package for each model."""

import spillgate.aliases  # noqa: F401
