"""What is particular to each format of file, and to the tools that write folders of them."""
