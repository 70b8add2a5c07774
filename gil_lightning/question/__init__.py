"""How much data does a model need? The goal, the search, the estimate and the answer. Imports no torch."""
