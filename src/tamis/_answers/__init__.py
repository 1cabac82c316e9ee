"""A fit in the user's terms: the one view of it that pictures, pages and the terminal draw on."""
