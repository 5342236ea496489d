"""The `livetee` command. Each command imports the pipeline only when it runs."""
