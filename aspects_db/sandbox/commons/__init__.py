"""The sandbox's Wikimedia Commons: its search, its image hosts, and its policy for programs."""
