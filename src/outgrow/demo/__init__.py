"""`outgrow demo`: the models' replies are scripted, and all else is real."""
