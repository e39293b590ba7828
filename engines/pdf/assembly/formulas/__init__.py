"""Formulas, from the fonts and places of their characters.

What is stacked is first folded into one word of its line. A formula is then a stretch of a line,
or a whole row. Wherever a character or its place is in doubt, the text stays plain.
"""
