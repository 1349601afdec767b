"""How a model version compares with simple orders and with the live model, on data that it never saw."""
