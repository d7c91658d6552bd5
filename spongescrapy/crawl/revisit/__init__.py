"""`recrawl.revisit`: which of the known pages a run asks for again."""
