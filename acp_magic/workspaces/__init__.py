"""Private copies of the user's folder, and the patches made in them."""
