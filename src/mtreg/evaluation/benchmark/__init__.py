"""Many fits, kept on disk, and their ranks."""
