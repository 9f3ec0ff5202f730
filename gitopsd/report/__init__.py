"""Results as text, Markdown, JSON, metrics and notifications."""
