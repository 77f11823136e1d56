"""The public calls. Whatever the command line does is one of them."""
