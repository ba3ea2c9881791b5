"""Taking photos out: at their owners' request, or because Flickr no longer shows them."""
