"""Where data comes from: files, folders, addresses and samples."""
