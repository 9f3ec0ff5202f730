"""What a request must pass before a page answers it."""
