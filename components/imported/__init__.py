"""What tasks share to serve published Hugging Face models with their own heads. See each task's imported.py."""
