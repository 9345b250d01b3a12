"""One reader for each family of survey files. `tables.survey_files` is the way in."""
