"""From users' bytes to one typed `Table`, whole or in chunks. It knows no task; `components/reading` asks those.

    DATA --sources/--> path --files/--> Table --a task's Layout, with columns/--> Dataset

| Folder | What it does |
|---|---|
| `sources/` | Finds, downloads and copies the data, with no slow import |
| `files/` | Decompresses, decodes and parses each format. It gives no column a role |
| `tables/` | `Table`, `Dataset`, the read options, common column names and size limits |
| `columns/` | Profiles columns, and finds and reads those that several tasks share |
| `values/`, `times/` | Parse cells: numbers, lists, names, tags and words; dates and periods |
| `calendars/` | Steps through times by a frequency |
"""
