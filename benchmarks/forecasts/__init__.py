"""Whether, when and how many, beside other tools."""
