"""Several agents on one prompt, or on many: comparisons and batches."""
