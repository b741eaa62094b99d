"""The readers behind `tables.reading`.

Text files (`delimited`) and sheets (`workbook`) become a `grid` of text cells. From there they
share one path: `layout` finds the header, and `columns` gives each column its type from the
forms of all its `cells`. `arff` and `parquet` declare their own types.
"""
