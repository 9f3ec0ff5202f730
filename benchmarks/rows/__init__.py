"""The experiments. Each checks that its work happened, and returns lines of the table."""
