"""Tools on their way out, as Agent Skills, and on their way in."""
