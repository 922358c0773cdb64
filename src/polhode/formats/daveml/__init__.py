"""DAVE-ML 2.0, the exchange format for flight dynamic models of ANSI/AIAA S-119 (daveml.org)."""
