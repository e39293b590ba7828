"""What travels on the broker's sockets: messages, tensors, stats, and the keys that guard them."""
