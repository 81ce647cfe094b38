"""The spending record: what each unit has spent of its account's allowance, kept as secret as its rows."""
