"""Distributions, evidence and decisions. Nothing here knows of images."""
