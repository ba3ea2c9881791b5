"""The CLEF 2013 system's visual models, which take an image into the space of topics."""
