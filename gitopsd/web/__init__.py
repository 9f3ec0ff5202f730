"""The web page, the JSON routes and the controller's HTTP endpoints."""
