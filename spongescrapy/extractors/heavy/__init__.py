"""PDF and Office files, which are parsed in processes of their own."""
