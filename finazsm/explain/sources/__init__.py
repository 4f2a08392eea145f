"""Reading a file of trades, or an engine's result, as a book whose profit is the source's own.

`documents.read_book` takes a file, and `results.book_from` a Python object. Both end in `tables.book_of`.
"""
