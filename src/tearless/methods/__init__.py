"""One short file per paper: which loss, which h, which schedule."""
