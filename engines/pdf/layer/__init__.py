"""A PDF's text layer: the words that a viewer shows and that can be trusted, and what is left."""
