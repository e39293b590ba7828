"""What every route shares: access, bodies, parsing, replies, the memory budget and OpenAPI."""
