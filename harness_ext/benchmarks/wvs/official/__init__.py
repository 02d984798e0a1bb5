"""Counting the official WVS downloads into a survey table."""
