"""The routes, by dialect: `iopaint`, `tasks` and `native`. A route parses, calls and renders."""
