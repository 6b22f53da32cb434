"""The Z-EDM loss and its classifier."""
