"""Documents as books: chapters, with a title, an author and a cover."""
