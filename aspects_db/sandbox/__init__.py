"""A local stand-in for Flickr."""
