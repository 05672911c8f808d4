"""What makes the assets. Nothing that registers, resamples or rigs imports this package."""
