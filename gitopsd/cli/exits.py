"""Exit codes."""

DIFFERS = 1
ERROR = 2
# What a shell reports of a program that SIGINT or SIGPIPE ended.
INTERRUPTED = 130
BROKEN_PIPE = 141
