"""The operators' web page. It only arranges what `ops` works out."""
