"""Users' own functions: finding them, tracing them once, and checking the trace."""
