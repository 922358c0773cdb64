"""What follows from a scenario's derivatives: trim, linear models, margins, tuning and fitting."""
