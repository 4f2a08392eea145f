"""What engines share at run time: the evaluators of a strategy's lines, and the order manager."""
