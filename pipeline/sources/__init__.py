"""Where photo records come from: Flickr and files."""
