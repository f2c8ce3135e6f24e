"""Files in, folders of maps out: what `photonbayes denoise` does once its arguments are parsed."""
