"""The built-in benchmarks. Each registers and works as a stranger's would."""
