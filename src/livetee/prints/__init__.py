"""The base print, its export, and the trackability of other prints."""
