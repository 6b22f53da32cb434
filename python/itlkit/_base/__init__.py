"""What every topic shares: input checks, options, progress, saving and clusters."""
