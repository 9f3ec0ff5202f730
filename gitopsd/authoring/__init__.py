"""Live state, written back as intent."""
