"""What portals, feed readers and scripts take from the public store. All of it follows from the signed releases."""
