"""What happens around a runner: the work folder, the start, the console, and the full check."""
