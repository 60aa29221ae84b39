"""Using a trained model: loading it, running it on samples, and exporting it."""
