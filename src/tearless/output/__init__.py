"""File formats, plots and the HTML report."""
