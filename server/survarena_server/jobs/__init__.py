"""Jobs as leased rows. The broker only wakes workers; the database holds the truth."""
