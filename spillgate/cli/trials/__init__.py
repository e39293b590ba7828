"""What `spillgate selftest` runs: each model's example, alone, in batches and in bursts."""
