"""The record of what organizers did and saw."""
