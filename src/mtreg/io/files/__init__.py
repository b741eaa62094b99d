"""The readers behind `io.reading`.

A `source` that is text (`decoding`, `splitting`, `delimited`) or a sheet (`workbook`) becomes a
`grid` of text cells. From there both take one path, which `columns` leads: `layout` finds the
header, `footers` drops what is no data, and `survey` gives each column its type from the forms of
all its `cells`. `arff` and `parquet` declare their own types.
"""
