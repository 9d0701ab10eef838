"""Ready Hugging Face models, served with their own heads. Here alone do tasks and families meet in one file."""
