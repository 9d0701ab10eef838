"""What the pretrained forecasters share."""
