"""Cultural benchmarks and model modifiers for lm-evaluation-harness."""
