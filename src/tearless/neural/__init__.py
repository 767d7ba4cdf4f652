"""The neural models. No other package imports PyTorch."""
