"""CTs and masks: their upload, storage and download."""
