"""Servers and inputs that both the benchmarks and the tests use."""
