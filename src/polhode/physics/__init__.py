"""The world, the body that moves in it, and the effectors and sensors that it carries."""
