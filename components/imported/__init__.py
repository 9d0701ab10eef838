"""Published Hugging Face models, served with their own heads. Each combines code from a task and from a family."""
