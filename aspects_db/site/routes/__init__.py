"""The site's pages, and the calls that its script makes."""
