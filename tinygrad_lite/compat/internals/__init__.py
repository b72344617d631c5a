"""Small private helpers of PyTorch that libraries call, served through `names.TABLE`."""
