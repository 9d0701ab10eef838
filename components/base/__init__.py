"""What every other folder builds on: errors, settings, phrases, URL redaction, the S3 client and versioned files."""
