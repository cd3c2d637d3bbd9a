"""Code that needs PyTorch, and so runs only in the export environment."""
