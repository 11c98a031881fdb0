"""Python terminal programs, driven through a hook that is loaded into them."""
