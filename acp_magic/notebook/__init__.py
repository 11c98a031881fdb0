"""The magics and the live card: all that touches IPython and ipywidgets."""
