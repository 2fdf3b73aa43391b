"""Items as arrays, read straight from MessagePack."""
