"""What can be asked of rows, as frozen data, and the noisy answers. Nothing here imports code that can read a row."""
