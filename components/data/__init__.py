"""Reading users' files into the canonical tables that tasks work on. Start at `reader`.

    location --sources--> path --files/ or large/--> Table --series/ or text/--> Dataset

| Where | What |
|---|---|
| `reader`, `guessing`, `inputs` | The way in; the task that nobody named; inputs to predict |
| `dataset`, `table`, `canonical` | The options and the result; cells before they have roles; tables of series |
| `sources`, `addresses`, `parallel`, `samples`, `limits` | Finding and copying the data, with no slow import |
| `files/`, `large/` | Formats, read whole or a part at a time. They give no column a role |
| `headers`, `survey`, `values/` | What columns are called, what they hold, and what their cells mean |
| `series/`, `text/` | A builder for each task. They know nothing of files |
| `calendar`, `schemes` | Frequencies and tagging schemes, which the tasks use too |
"""
