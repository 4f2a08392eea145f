"""Tables, plots and templates."""
