"""Distributions over time: windows, change points and forecasts."""
