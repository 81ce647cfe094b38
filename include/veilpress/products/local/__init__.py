"""`kind: local`: tables from answers that each respondent has randomised."""
