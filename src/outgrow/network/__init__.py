"""The way out of a sandbox or a guest: which hosts may be reached, and the proxy that holds to that."""
