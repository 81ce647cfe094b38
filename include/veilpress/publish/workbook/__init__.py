"""The Excel workbook of a release of tables."""
