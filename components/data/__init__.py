"""Reading users' files into the canonical tables that tasks work on. Start at `reader`.

    location --sources--> path --files/ or large/--> Table --series/ or text/--> Dataset

| Where | What |
|---|---|
| `reader`, `guessing`, `inputs` | The entry points; guessing the task when none is given; inputs to predict |
| `unused_options` | Refusing options that have no effect on the task or the file format |
| `tables/` | `Table`, `Dataset`, the read options, column names and profiles, and size limits |
| `sources/` | Finding and copying the data, with no slow import |
| `files/`, `large/` | Formats, read whole or in chunks. They assign no roles to columns |
| `values/` | Parsing cells: numbers, lists, spellings and tagging schemes |
| `series/`, `text/` | A builder for each task. They know nothing of files |
| `times/` | Dates and frequencies, which the tasks use too |
"""
