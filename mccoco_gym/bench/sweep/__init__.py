"""Planning and playing a sweep."""
