"""What every benchmark is made of: items, replies, statistics and reports."""
