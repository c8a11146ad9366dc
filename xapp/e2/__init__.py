"""The messages of the E2 interface, as pure codecs: bytes to values and back."""
