"""Users' files, however they were saved, as streams of records."""
