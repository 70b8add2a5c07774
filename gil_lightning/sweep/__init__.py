"""Planning and scheduling runs."""
