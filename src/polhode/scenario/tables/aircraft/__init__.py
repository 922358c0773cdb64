"""The tables of `vehicle.type = "aircraft"`. Their vectors are forward, right and down."""
