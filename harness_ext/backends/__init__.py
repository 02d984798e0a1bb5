"""The only code that touches the private parts of a model backend."""
