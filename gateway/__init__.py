"""The HTTP gateway: routes, and the decoding and encoding around a job."""

import spillgate.aliases  # noqa: F401
