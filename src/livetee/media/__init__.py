"""Reading and writing photos, video and designs."""
