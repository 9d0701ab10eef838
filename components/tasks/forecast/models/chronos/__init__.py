"""Amazon's pretrained forecasters."""
