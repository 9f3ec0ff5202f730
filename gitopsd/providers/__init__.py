"""What gitopsd knows of GPUs, Cozystack and Kubernetes, as pure functions."""
