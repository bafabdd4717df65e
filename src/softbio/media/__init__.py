"""Images and video in, upright and on a steady clock; geometry; drawing."""
