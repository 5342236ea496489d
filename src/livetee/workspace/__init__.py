"""A workspace's paths, settings, locks, transactions and DVC repository."""
