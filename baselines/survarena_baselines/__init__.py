"""Reference models. Each is fitted on training patients and predicts like any other entry."""
