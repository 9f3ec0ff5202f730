"""One sync, from the request to the status. The only writer of a Sync's objects."""
