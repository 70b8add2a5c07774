"""The league: its data, its stored results, and how another model ranks among them."""
