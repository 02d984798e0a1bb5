"""Tables in and out, downloads, digests, templates and the terminal."""
