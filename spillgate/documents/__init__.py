"""Pure code on pages that have been read: their shape, and whole documents made of them."""
