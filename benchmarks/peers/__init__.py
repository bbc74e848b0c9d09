"""Other sitemap readers. Each module is a program that takes a roots file and prints how many URLs it found."""
