"""Read result files into entries. Matching them with the record is the campaign's job."""
