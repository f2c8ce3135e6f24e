"""The napari plugin. Only `widget` needs Qt."""
