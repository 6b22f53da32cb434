"""Shannon's mutual information, and tests of independence, on the ranks of mixed tables."""
