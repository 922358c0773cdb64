"""The effectors of an aircraft. Their data are in its own axes: forward, right and down."""
