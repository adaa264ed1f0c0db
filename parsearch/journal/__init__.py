"""The journal: its database, and the fingerprints that say which results belong together."""
