"""Reading results, comparing them, and drawing them."""
