"""Tables, plots and HTML pages for publication."""
