"""The one policy interface and its file. Nothing here imports PyTorch."""
