"""What each part of `tour.py` computes and says. The notebook holds the controls."""
