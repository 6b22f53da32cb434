"""The single width: its criterion, its selection and the rules of thumb."""
