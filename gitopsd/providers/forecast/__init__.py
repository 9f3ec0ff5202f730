"""What the forecasts of all vendors share."""
