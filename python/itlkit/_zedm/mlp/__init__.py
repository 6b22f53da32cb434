"""The classifier's multi-layer perceptron."""
