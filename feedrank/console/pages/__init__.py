"""What each page asks of the server. Every function blocks, and returns what JSON can hold."""
